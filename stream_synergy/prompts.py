"""A user's instruction to follow, correct or stop following an object."""

from dataclasses import dataclass

import numpy as np

from .results import Box


@dataclass(frozen=True, eq=False)
class Prompt:
    """Exactly one of `box`, `mask` (bool, the frame's size) and `end` is set. A missing `id` is a new one."""

    frame: int = 0
    id: int | None = None
    label: str | None = None
    box: Box | None = None
    mask: np.ndarray | None = None
    end: bool = False
