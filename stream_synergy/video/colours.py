"""Maps between the kinds of planes that `Frame.colours` describes."""

from functools import cache

import numpy as np

from ..frame import ycc_colours

#: `ycc_colours`, with one shared array for each kind of video, so that `is` compares them.
shared_colours = cache(ycc_colours)


def colour_change(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The 3x4 map from planes whose `Frame.colours` is `old` to planes whose colours are `new`."""
    last_row = [0, 0, 0, 1]
    return np.linalg.solve(np.vstack([new, last_row]), np.vstack([old, last_row]))[:3]
