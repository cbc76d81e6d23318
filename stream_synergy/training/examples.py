"""The labelled objects that training starts from."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Example:
    """One object. Examples from one photo share its `image` array and its `name`."""

    name: str
    #: uint8 BGR.
    image: np.ndarray
    #: bool, the image's size.
    mask: np.ndarray
    #: (n, 2) float32 x and y with pixel centres at +0.5, if the data has keypoints.
    keypoints: np.ndarray | None = None
    #: False if the mask is the whole object's region, with whatever lies in front of it.
    visible_only: bool = True


@dataclass(frozen=True, eq=False)
class Dataset:
    label: str
    examples: list[Example]
    #: uint8 BGR photos that hold no such object.
    backgrounds: list[np.ndarray] = field(default_factory=list)
    keypoint_names: tuple[str, ...] = ()
    #: For each keypoint, the one that takes its place in a mirror image; empty if unknown.
    keypoint_flip: tuple[int, ...] = ()
