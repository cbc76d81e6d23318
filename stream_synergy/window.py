"""A small picture of part of a frame, read straight from its planes, and the maps that place it.

A map is a 2x3 affine matrix. A pose is a map to the frame from unit coordinates, in which a window or a
template spans -1..1 both ways. Pixel centres are at +0.5.
"""

import math

import cv2
import numpy as np
from numba import types

from .compiled import F, kernel, kernel_for
from .frame import Frame

#: A window pixel that spans many frame pixels is the mean of up to this many of them, each way.
MAX_TAPS = 3
_ONE = 1 << 16
_ONE_TILE = np.zeros((1, 2), np.int64)
# One compilation serves planes of every layout, writable or not.
_PLANE = types.Array(types.uint8, 2, "A", readonly=True)


def sample_window(frame: Frame, to_frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """(height, width, 4) float32: Y, Cb and Cr as -0.5..0.5, then 1 inside the frame and 0 outside.

    `to_frame` maps the window's pixel coordinates to the frame's. Outside, the frame's edge continues.
    """
    window = np.empty((1, height, width, 4), np.float32)
    _sample(*frame.planes, frame.colours, to_frame, _ONE_TILE, window)
    return window[0]


def sample_tiles(frame: Frame, to_frame: np.ndarray, tiles: np.ndarray, size: int) -> np.ndarray:
    """(n, size, size, 4): only those squares of a window whose (column, row) is in `tiles`."""
    windows = np.empty((len(tiles), size, size, 4), np.float32)
    _sample(*frame.planes, frame.colours, to_frame, tiles, windows)
    return windows


def window_to_bgr(window: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(
        np.clip(window[..., [0, 2, 1]] * 255 + 128.5, 0, 255).astype(np.uint8), cv2.COLOR_YCrCb2BGR
    )


@kernel
def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The map that applies `inner`, then `outer`."""
    out = np.empty((2, 3))
    for i in range(2):
        for j in range(3):
            out[i, j] = outer[i, 0] * inner[0, j] + outer[i, 1] * inner[1, j]
        out[i, 2] += outer[i, 2]
    return out


@kernel
def invert(m: np.ndarray) -> np.ndarray:
    out = np.empty((2, 3))
    scale = 1 / (m[0, 0] * m[1, 1] - m[0, 1] * m[1, 0])
    out[0, 0], out[0, 1] = m[1, 1] * scale, -m[0, 1] * scale
    out[1, 0], out[1, 1] = -m[1, 0] * scale, m[0, 0] * scale
    for i in range(2):
        out[i, 2] = -out[i, 0] * m[0, 2] - out[i, 1] * m[1, 2]
    return out


@kernel
def apart(first: np.ndarray, second: np.ndarray) -> float:
    """How far a corner moves from one pose to the other, at most, in the first one's unit coordinates."""
    m = compose(invert(first), second)
    return max(abs(m[0, 0] - 1) + abs(m[0, 1]) + abs(m[0, 2]), abs(m[1, 0]) + abs(m[1, 1] - 1) + abs(m[1, 2]))


def apply(m: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ m[:, :2].T + m[:, 2]


def placed(x: float, y: float, half_width: float, half_height: float, angle: float = 0.0) -> np.ndarray:
    """The pose of a rectangle centred on (x, y) and turned clockwise by `angle` radians."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos * half_width, -sin * half_height, x], [sin * half_width, cos * half_height, y]])


def half_sizes(pose: np.ndarray) -> tuple[float, float]:
    (a, b, _), (c, d, _) = pose.tolist()
    return math.hypot(a, c), math.hypot(b, d)


def pixels_to_unit(size: int) -> np.ndarray:
    return placed(-1, -1, 2 / size, 2 / size)


@kernel
def _sample_plane(plane: np.ndarray, m: np.ndarray, zoom_x: float, zoom_y: float, out: np.ndarray) -> None:
    """Bilinear where the window is about as fine as the plane, else a mean of taps. In 16.16 fixed point."""
    height, width = out.shape[:2]
    last_y, last_x = plane.shape[0] - 1, plane.shape[1] - 1
    xx, xy, x0 = m[0, 0] * zoom_x, m[0, 1] * zoom_x, m[0, 2] * zoom_x
    yx, yy, y0 = m[1, 0] * zoom_y, m[1, 1] * zoom_y, m[1, 2] * zoom_y
    span = math.sqrt(abs(xx * yy - xy * yx))
    step_x, step_y = int(xx * _ONE), int(yx * _ONE)
    taps = 1 if span < 1.6 else min(2 + int(span / 5), MAX_TAPS)
    row = np.empty(width, np.int32)
    for i in range(height):
        if taps == 1:
            x = int((xx * 0.5 + xy * (i + 0.5) + x0 - 0.5) * _ONE)
            y = int((yx * 0.5 + yy * (i + 0.5) + y0 - 0.5) * _ONE)
            for j in range(width):
                cx, cy = min(max(x, 0), last_x << 16), min(max(y, 0), last_y << 16)
                left, top, fx, fy = np.uint64(cx >> 16), np.uint64(cy >> 16), cx >> 8 & 255, cy >> 8 & 255
                right, bottom = left + np.uint64(fx > 0), top + np.uint64(fy > 0)
                upper = plane[top, left] * (256 - fx) + plane[top, right] * fx
                lower = plane[bottom, left] * (256 - fx) + plane[bottom, right] * fx
                row[j] = upper * (256 - fy) + lower * fy
                x, y = x + step_x, y + step_y
        else:
            for j in range(width):
                row[j] = 0
            for tap in range(taps * taps):
                u, v = (tap % taps + 0.5) / taps, i + (tap // taps + 0.5) / taps
                x, y = int((xx * u + xy * v + x0) * _ONE), int((yx * u + yy * v + y0) * _ONE)
                end_x, end_y = x + step_x * width, y + step_y * width
                if (
                    min(x, y, end_x, end_y) >= 0
                    and max(x, end_x) >> 16 <= last_x
                    and max(y, end_y) >> 16 <= last_y
                ):
                    for j in range(width):
                        row[j] += plane[np.uint64(y >> 16), np.uint64(x >> 16)]
                        x, y = x + step_x, y + step_y
                else:
                    for j in range(width):
                        top, left = (
                            np.uint64(min(max(y >> 16, 0), last_y)),
                            np.uint64(min(max(x >> 16, 0), last_x)),
                        )
                        row[j] += plane[top, left]
                        x, y = x + step_x, y + step_y
        share = F(1 / _ONE if taps == 1 else 1 / (taps * taps))
        for j in range(width):
            out[i, j] = F(row[j]) * share


@kernel_for(
    _PLANE,
    _PLANE,
    _PLANE,
    types.float32[:, ::1],
    types.float64[:, ::1],
    types.int64[:, ::1],
    types.float32[:, :, :, ::1],
)
def _sample(
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    colours: np.ndarray,
    to_frame: np.ndarray,
    tiles: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width = out.shape[1:3]
    rows, columns = a.shape
    raw, m, k = np.empty((3, height, width), np.float32), to_frame.copy(), np.empty((3, 4), np.float32)
    for i in range(3):
        for j in range(4):
            k[i, j] = (colours[i, j] - (128 if j == 3 else 0)) / 255
    y0, y1, y2, y3 = k[0]
    u0, u1, u2, u3 = k[1]
    v0, v1, v2, v3 = k[2]
    step_x, step_y = F(m[0, 0]), F(m[1, 0])
    for tile in range(len(tiles)):
        for i in range(2):
            m[i, 2] = to_frame[i, 2] + m[i, 0] * tiles[tile, 0] * width + m[i, 1] * tiles[tile, 1] * height
        for index, plane in enumerate((a, b, c)):
            _sample_plane(plane, m, plane.shape[1] / columns, plane.shape[0] / rows, raw[index])
        for i in range(height):
            x0 = F(m[0, 0] * 0.5 + m[0, 1] * (i + 0.5) + m[0, 2])
            top = F(m[1, 0] * 0.5 + m[1, 1] * (i + 0.5) + m[1, 2])
            line = out[tile, i].reshape(-1)
            for j in range(width):
                p, q, r = raw[0, i, j], raw[1, i, j], raw[2, i, j]
                x, y = x0 + step_x * F(j), top + step_y * F(j)
                line[4 * j] = y0 * p + y1 * q + y2 * r + y3
                line[4 * j + 1] = u0 * p + u1 * q + u2 * r + u3
                line[4 * j + 2] = v0 * p + v1 * q + v2 * r + v3
                line[4 * j + 3] = F((x >= 0) & (y >= 0) & (x <= F(columns)) & (y <= F(rows)))
