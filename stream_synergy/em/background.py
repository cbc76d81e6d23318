"""How the background moves behind an object: the same M-step, with the last window as its model."""

from functools import cache

import numpy as np

from ..compiled import F, kernel
from ..morphable.model import View, blank_view
from ..window import invert
from .mstep import Fit, Problem, m_step

#: The background's error variance, in a range of 1.
VARIANCE = 0.03**2
STEPS = 2


@cache
def _rigid(size: int) -> View:
    return blank_view(size, np.zeros((0, 4, 2), np.float32))


def background_motion(before: np.ndarray, images: list[np.ndarray], at_rest: np.ndarray) -> np.ndarray:
    """The map from the window to `before`, the last frame's. It would be `at_rest` for a fixed camera."""
    view = _rigid(len(before))
    fit = Fit.at(view, invert(at_rest))
    count = len(fit.shape)
    problem = Problem(before, _weights(before), 0.0, 0.02, np.zeros(count), np.full(count, 4.0), 10.0, np.zeros((0, 2)), 0.0)
    m_step(view, images, problem, fit, STEPS, search=min(len(before) // 14, 7))
    fit.fold_pose(view)
    return invert(fit.placement)


@kernel
def _weights(before: np.ndarray) -> np.ndarray:
    out = np.empty_like(before)
    flat, logits = out.reshape(-1), before.reshape(-1)
    for i in range(len(flat) // 4):
        weight = F(0.25 / VARIANCE) * F(logits[4 * i + 3] < F(-3))
        flat[4 * i], flat[4 * i + 1], flat[4 * i + 2], flat[4 * i + 3] = weight, F(2) * weight, 0, F(1 / VARIANCE)
    return out
