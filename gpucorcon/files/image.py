"""Pictures, through Pillow, as height x width x channel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import require
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")


def read(path: Path) -> LabeledTensor:
    """Read a picture upright, as a viewer shows it."""
    from PIL import Image

    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "WEBP")) as image:
            # Pillow would keep only the upper 8 bits of these.
            deep = image.format == "PNG" and image.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B")
            pixels = (
                require("imagecodecs").png_decode(path.read_bytes()) if deep else _pixels(image)
            )
    except Image.DecompressionBombError as error:
        raise InputError("has more pixels than Pillow will decode; save it as .npy") from error
    data, channel = channels(pixels)
    return LabeledTensor(data, (Axis("row"), Axis("column"), channel))


def channels(pixels: np.ndarray) -> tuple[np.ndarray, Axis]:
    """Name the grey or colour channels of mode 2. Alpha stays only if something is transparent."""
    names = ["grey", "alpha"] if pixels.shape[2] < 3 else ["red", "green", "blue", "alpha"]
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    if pixels.shape[2] == len(names) and (pixels[:, :, -1] == opaque).all():
        pixels = pixels[:, :, :-1]
    return pixels, Axis("channel", np.array(names[: pixels.shape[2]]))


def _pixels(image: Any) -> np.ndarray:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        return np.atleast_3d(np.array(image))
    if image.has_transparency_data and image.convert("RGBA").getextrema()[3][0] < 255:
        return np.array(image.convert("RGBA"))
    return np.atleast_3d(np.array(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")))
