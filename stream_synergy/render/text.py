"""Text and label chips, as opacity masks."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LONGEST_LABEL = 24
#: The corners of a chip are drawn this much larger, then shrunk, to smooth them.
CHIP_ZOOM = 4


@lru_cache(16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    # matplotlib ships DejaVu, so labels look the same on every machine. Importing it would take long.
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf", size)


@lru_cache(256)
def text_mask(text: str, size: int) -> np.ndarray:
    """One line of text, `size` pixels to the em."""
    font = _font(size)
    image = Image.new("L", (max(round(font.getlength(text)), 1), sum(font.getmetrics())))
    ImageDraw.Draw(image).text((0, 0), text, 255, font)
    return np.asarray(image)


@lru_cache(256)
def chip(label: str, track_id: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A rounded plate and, at the same size, its text."""
    label = " ".join(label.split())
    label = label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
    text = np.pad(text_mask(f"{label} {track_id}".strip(), size), [(size // 8,) * 2, (size // 2,) * 2])
    height, width = text.shape
    plate = Image.new("L", (width * CHIP_ZOOM, height * CHIP_ZOOM))
    ImageDraw.Draw(plate).rounded_rectangle((0, 0, plate.width - 1, plate.height - 1), plate.height // 3, 255)
    return np.asarray(plate.reduce(CHIP_ZOOM)), text
