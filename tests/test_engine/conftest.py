from collections import OrderedDict
from uuid import uuid4

import pytest
import torch
from mmengine import Config
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel

from msta3d.apis.configs import config_path
from msta3d.engine.runner import MSTA3DRunner


class Rows(torch.utils.data.Dataset):
    def __init__(self, classes):
        self.metainfo = dict(classes=classes) if classes else {}

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return dict(inputs=torch.tensor([1.0, index]), data_samples=torch.tensor(float(index)))


class Line(BaseModel):
    """A model with none of MSTA3D's parts, which leaves a frozen layer out of its state."""

    def __init__(self, num_classes):
        super().__init__()
        self.frozen = torch.nn.Linear(2, 2).requires_grad_(False)
        self.head = torch.nn.Linear(2, num_classes)

    def state_dict(self, **kwargs):
        return OrderedDict(self.head.state_dict(prefix="head."))

    def forward(self, inputs, data_samples, mode):
        errors = (self.head(self.frozen(torch.stack(inputs))).T - torch.stack(data_samples)) ** 2
        return dict(loss=errors.mean()) if mode == "loss" else errors.mean(0).tolist()


class Fit(BaseMetric):
    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return dict(AP=-sum(results))


@pytest.fixture
def line_runner(plugin, quick_start):
    """Returns a function: a runner with the shipped hooks, for a model that trains in no time."""
    hooks = Config.fromfile(config_path("msta3d_unet_1xb2-512e_scannet")).default_hooks

    def make(work_dir, by_epoch=True, classes=("a", "b"), keep=1, **settings):
        torch.manual_seed(0)
        sampler = dict(type="DefaultSampler", shuffle=False)
        loader = dict(dataset=Rows(classes), batch_size=2, sampler=sampler)
        endless = dict(sampler, type="InfiniteSampler")
        length = dict(max_epochs=3) if by_epoch else dict(max_iters=3)
        saving = dict(hooks.checkpoint, by_epoch=by_epoch, max_keep_ckpts=keep)
        return MSTA3DRunner(
            Line(len(classes) or 1),
            str(work_dir),
            train_dataloader=loader if by_epoch else dict(loader, sampler=endless),
            val_dataloader=loader,
            train_cfg=dict(length, by_epoch=by_epoch, val_interval=1),
            val_cfg={},
            val_evaluator=[Fit()],
            optim_wrapper=dict(optimizer=dict(type="AdamW", lr=0.01)),
            param_scheduler=dict(type="PolyToEndLR", power=1, by_epoch=by_epoch),
            default_hooks=dict(hooks, checkpoint=saving),
            default_scope="mmdet3d",
            experiment_name=uuid4().hex,
            log_level="ERROR",
            cfg=Config(dict(finetune_from=settings.pop("finetune_from", None))),
            **settings,
        )

    return make
