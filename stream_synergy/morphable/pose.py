"""Poses from landmarks."""

import numpy as np

from ..window import placed


def fit_pose(template: np.ndarray, points: np.ndarray, aspect: float) -> np.ndarray:
    """The least-squares map from `template` landmarks to `points`.

    It is a similarity after the template's x is scaled by `aspect`, or, if `aspect` is 0, a shift and a
    scale along each axis.
    """
    centre, middle = template.mean(0), points.mean(0)
    if aspect:
        source, target = (template - centre) @ [aspect, 1j], (points - middle) @ [1, 1j]
        turn = np.vdot(source, target) / np.vdot(source, source)
        pose = placed(0, 0, abs(turn) * aspect, abs(turn), np.angle(turn))
    else:
        scales = ((template - centre) * (points - middle)).sum(0) / ((template - centre) ** 2).sum(0)
        pose = placed(0, 0, *np.abs(scales))
    pose[:, 2] = middle - pose[:, :2] @ centre
    return pose
