from itertools import islice
from typing import Any

import torch
from mmdet3d.registry import HOOKS
from mmengine.dataset import pseudo_collate
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from torch import Tensor
from torch.nn import functional

from msta3d.models.catseg.catseg import cosines
from msta3d.structures.errors import InputError


@HOOKS.register_module()
class CostCalibrationHook(Hook):
    """Fits `CATSeg`'s scale and bias to training images, unless it starts from a checkpoint.

    The encoder's own were fitted to whole images, and aggregation is not to be credited with
    mending that.

    Args:
        num_images: How many images, spread evenly over the dataset.
    """

    def __init__(self, num_images: int = 64) -> None:
        self.num_images = num_images

    def before_train(self, runner: Any) -> None:
        if runner._has_loaded:
            return
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        dataset, costs, targets = runner.train_dataloader.dataset, [], []
        indices = range(0, len(dataset), max(len(dataset) // self.num_images, 1))
        for index in islice(indices, self.num_images):
            batch = model.data_preprocessor(pseudo_collate([dataset[index]]))
            (sample,) = batch["data_samples"]
            with torch.no_grad():
                text = model.encoder.encode_names(sample.names)
                cost = cosines(model.encoder(batch["inputs"]).dense[0], text)
            labels = sample.gt_labels[None, None].float()
            labels = functional.interpolate(labels, cost.shape[1:], mode="nearest-exact")[0, 0]
            known = labels >= 0
            costs.append(cost[:, known].T.flatten())
            targets.append(functional.one_hot(labels[known].long(), len(cost)).flatten())
        if not sum(map(len, costs)):
            raise InputError("the training images have no labelled pixel; check the class ids")
        model.calibration.copy_(fit_logistic(torch.cat(costs), torch.cat(targets)))
        broadcast(model.calibration)
        runner.logger.info("Cost scale {:.1f} and bias {:.2f}".format(*model.calibration))


def fit_logistic(x: Tensor, targets: Tensor) -> Tensor:
    """Return the scale above 0 and the bias, (2,), that best turn `x` into logits; both (M,)."""
    mean, spread = x.mean(), x.std(correction=0) + 1e-9
    x, targets, values = (x - mean) / spread, targets.to(x), x.new_zeros(2, requires_grad=True)
    optimizer = torch.optim.LBFGS([values], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = functional.softplus(values[0]) * x + values[1]
        value = functional.binary_cross_entropy_with_logits(logits, targets)
        value.backward()
        return value

    optimizer.step(loss)
    scale = functional.softplus(values[0]) / spread
    return torch.stack([scale, values[1] - scale * mean]).detach()
