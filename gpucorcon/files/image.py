"""Pictures, through Pillow, as height x width x channel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def read(path: Path) -> LabeledTensor:
    """Read a picture upright, as a viewer shows it. The pages of a TIFF are a further mode."""
    from PIL import Image, ImageSequence

    try:
        with Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP", "WEBP")) as image:
            frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
            pages = [_pixels(frame) for frame in frames]
    except Image.DecompressionBombError as error:
        raise InputError("has more pixels than Pillow will decode; save it as .npy") from error
    if len({page.shape for page in pages}) > 1:
        raise InputError("its pages differ in size or in channels; save one page, or equal ones")

    axes = (Axis("row"), Axis("column"))
    channels = pages[0].shape[2]
    names = ["grey"] if channels == 1 else ["red", "green", "blue", "alpha"][:channels]
    channel = Axis("channel", np.array(names))
    if len(pages) == 1:
        return LabeledTensor(pages[0], (*axes, channel))
    if channels == 1:
        return LabeledTensor(np.concatenate(pages, axis=2), (*axes, Axis("page")))
    return LabeledTensor(np.stack(pages, axis=3), (*axes, channel, Axis("page")))


def _pixels(image: Any) -> np.ndarray:
    """Grey or RGB values, with an alpha channel only where something is transparent."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        rgba = np.array(image.convert("RGBA"))
        if rgba[..., 3].min() < 255:
            return rgba
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif image.mode not in ("L", "F") and not image.mode.startswith("I"):
        image = image.convert("RGB")
    return np.atleast_3d(np.array(image))
