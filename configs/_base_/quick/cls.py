# Classifying generated objects on a CPU. A config adds the backbone.
_base_ = [
    "../models/point-classifier.py",
    "../datasets/synthetic-cls.py",
    "../schedules/quick-1k.py",
]

model = dict(head=dict(num_classes=10, channels=(64,), dropout_ratio=0.0))
