# Stage 2 of the shipped weights: names and sentences, on `msta3d generate-rescans data/rescans`.
# Stage 1 is the starter, which stays frozen. See docs/training.md.
_base_ = [
    "../_base_/models/starter.py",
    "../_base_/models/prompt-heads.py",
    "../_base_/datasets/prompts.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

finetune_from = "starter"
model = dict(
    _base_.prompt_heads,
    prompt_dims=96,
    fusion=dict(type="PromptFusion", inner_dims=64, num_heads=2, dropout=0.0),
    embedding_head=dict(type="EmbeddingHead", embed_dims=128),
    decoder=dict(seeder=dict(ratio=0.3)),  # It runs for each prompt, and more seeds add little.
    post_processor=_base_.starter_names,
    prompt_post_processor=dict(
        type="ObjectPostProcessor", topk=300, nms_iou=0.2, background_thr=0.2
    ),
    test_cfg=dict(passes=1),  # As in `find` and `track`.
    # Chosen on the validation rooms, and checked on real scans.
    score_thr=dict(all=0.5, names=0.333, text=0.05, click=0.3, box=0.3, mask=0.0, like=0.45),
    by_names=True,
    tracker=dict(min_cosine=0.35),
    frozen=("backbone", "pooling", "decoder", "semantic"),
    feature_cache="work_dirs/prompt_features",
)

# Nothing is random, so each scan passes the backbone once. Its rescan is its augmentation.
pipeline = _base_.load + _base_.add_geometry + _base_.normalize
dataset = dict(data_root="data/rescans", label_set="starter", all_objects=True, pipeline=pipeline)
train_dataloader = dict(
    batch_size=1,
    num_workers=1,
    persistent_workers=True,
    dataset=dict(
        dataset, tasks=_base_.stage2_tasks, pipeline=[*pipeline, dict(type="WeighSuperpoints")]
    ),
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
val_dataloader = dict(num_workers=0, dataset=dataset)
test_dataloader = dict(num_workers=0, dataset=dict(dataset, ann_file="scannet_infos_test.pkl"))
del dataset

optim_wrapper = dict(optimizer=dict(type="KernelMuon", lr=3e-3))
train_cfg = dict(max_epochs=4, val_interval=4)
default_hooks = dict(checkpoint=dict(interval=4, save_best=None), logger=dict(interval=100))
