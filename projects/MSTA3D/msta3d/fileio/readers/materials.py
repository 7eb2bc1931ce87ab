"""What OBJ and glTF share: finding texture files, and colouring vertices by them."""

import re
import warnings
from codecs import BOM_UTF8
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from PIL.Image import Image
from trimesh.resolvers import FilePathResolver
from trimesh.visual.color import uv_to_color


class FolderResolver(FilePathResolver):
    """Opens files in or below the scan's folder and nowhere else, so never a URL or a share."""

    def find(self, name: str) -> Path | None:
        plain = name.strip().strip('"')
        plain = plain.split()[-1] if plain.startswith("-") else plain  # After map_Kd's options.
        for spelling in (plain, unquote(plain)):
            parts = [part for part in re.split(r"[/\\:]", spelling) if part not in ("", "..")]
            for start in range(len(parts)):  # The path may start on another machine.
                if (file := Path(self.parent, *parts[start:])).is_file():
                    return file
        return None

    def get(self, name: str) -> bytes:
        if file := self.find(name):
            return file.read_bytes().removeprefix(BOM_UTF8)
        warnings.warn(
            f"{self.file_path}: {name!r:.200} is not in its folder, so colours may be missing",
            stacklevel=2,
        )
        raise FileNotFoundError(name)


def texture_colours(uv: np.ndarray, image: Image) -> np.ndarray:
    """Give the (N, 3) colours at (N, 2) places from the lower left of an image that repeats."""
    return uv_to_color(np.where(np.abs(uv - 0.5) > 0.5 + 1e-6, uv % 1, uv.clip(0, 1)), image)[:, :3]
