"""SAM 2, which answers a point in a picture with masks of a part, a thing and a group."""

import os

import numpy as np
import torch

from msta3d.fileio.pretrained import load_pretrained
from msta3d.kernels.devices import cpu_has_bfloat16
from msta3d.structures.errors import InputError

DEFAULT_SEGMENTER = "facebook/sam2.1-hiera-tiny"
SIZE = 512  # Half of what it was trained on, at a quarter of the cost.
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
POINTS_AT_ONCE = 4  # More no longer fit a CPU's cache.


class ImageSegmenter:
    """A pretrained SAM 2 for pictures of `SIZE` pixels.

    Args:
        name: Its name on the Hugging Face hub, or a folder.
        device: Where it runs.
    """

    size = SIZE

    def __init__(self, name: str | os.PathLike | None, device: torch.device) -> None:
        name = name or DEFAULT_SEGMENTER
        config = load_pretrained(name, "AutoConfig", extra="thorough")
        if not config.model_type.startswith("sam2"):
            raise InputError(f"{name}: it is a {config.model_type} model, and no SAM 2")
        config = load_pretrained(name, "Sam2Config", extra="thorough")
        config.prompt_encoder_config.image_size = SIZE
        config.vision_config.backbone_feature_sizes = [[SIZE // step] * 2 for step in (4, 8, 16)]
        model = load_pretrained(name, "Sam2Model", extra="thorough", config=config)
        dtype = torch.bfloat16 if device.type == "cpu" and cpu_has_bfloat16() else torch.float32
        self.model = model.eval().to(device, dtype)

    @torch.no_grad()
    def __call__(self, image: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Segment a picture, (SIZE, SIZE, 3) uint8, at P > 0 places, (P, 2): x and y from 0 to 1.

        Returns:
            Three masks for each place, (3 P, SIZE / 4, SIZE / 4) bool, and the IoU that the model
            expects of each, (3 P,).
        """
        pixels = torch.from_numpy((image / 255 - MEAN) / STD).permute(2, 0, 1)[None]
        features = self.model.get_image_embeddings(pixels.to(self.model.device, self.model.dtype))
        points = torch.from_numpy(places * SIZE - 0.5).float().to(self.model.device)
        masks, qualities = [], []
        for some in points.split(POINTS_AT_ONCE):
            answer = self.model(image_embeddings=features, input_points=some[None, :, None])
            masks.append(answer.pred_masks.flatten(0, 2) > 0)
            qualities.append(answer.iou_scores.flatten().float())
        return torch.cat(masks).cpu().numpy(), torch.cat(qualities).cpu().numpy()
