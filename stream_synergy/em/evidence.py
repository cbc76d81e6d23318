"""What the E-step knows about each pixel and each segment of a window, under one object hypothesis."""

import numpy as np

from ..compiled import U64, F, kernel
from .appearance import CHROMA_WEIGHT, FIGURE, KNOWN, NOISE, POSTERIOR, SUPPORT, VARIANCE
from .colours import LASTING_RATIO, RECENT_RATIO

#: Pictures for the context net, one channel each.
CHANNELS = (
    "luma",
    "blue",
    "red",
    "support",
    "last posterior",
    "figure",
    "known",
    "normalised error",
    "luma error",
    "chroma error",
    "change against the background",
    "last posterior, moved with the background",
    "recent colours",
    "lasting colours",
    "segment's last posterior and colours",
    "segment's likelihood ratio",
)
#: The terms of the sigmoid, for each segment. Up to "support" they are the paper's (4.1).
TERMS = (
    "bias",
    "object likelihood",
    "background likelihood",
    "object prior",
    "coding cost",
    "support",
    "figure",
    "colours",
    "last posterior",
    "context",
)
PAPER_TERMS = TERMS.index("support") + 1
#: After the terms, each segment's row holds its size and its change since the last frame.
CONTEXT, SIZE, CHANGE = len(TERMS) - 1, len(TERMS), len(TERMS) + 1
MAX_LOGIT = 8.0
#: An error beyond this many variances says no more.
MAX_ERROR = 16.0


@kernel
def gather(
    window: np.ndarray,
    synthesis: np.ndarray,
    memory: np.ndarray,
    before: np.ndarray,
    colours: np.ndarray,
    bins: np.ndarray,
    labels: np.ndarray,
    count: int,
    levels: tuple[float, float, float, float],
    prior_cost: float,
    generative: bool,
    channels: np.ndarray,
) -> np.ndarray:
    """Fill the inside of the padded `channels`, and return a row of TERMS for each of `count` segments.

    `synthesis` and `memory` are the hypothesis's, warped into the window. `before` is the last frame's
    window, moved with the background, with that frame's logit as its fourth channel.
    """
    size = len(window)
    luma0, blue0, red0, contrast = F(levels[0]), F(levels[1]), F(levels[2]), F(levels[3])
    gain, knee, on = F(1) / (contrast + F(0.06)), F(0.4) * contrast + F(0.01), F(generative)
    image, own, known, past = (
        window.reshape(-1),
        synthesis.reshape(-1),
        memory.reshape(-1),
        before.reshape(-1),
    )
    pixels = size * size
    planes = np.empty((17, pixels), np.float32)
    for i in range(pixels):
        inside = image[4 * i + 3]
        luma, blue, red = image[4 * i], image[4 * i + 1], image[4 * i + 2]
        planes[0, i] = min(max((luma - luma0) * gain, F(-3)), F(3)) * inside
        planes[1, i], planes[2, i] = (blue - blue0) * F(12) * inside, (red - red0) * F(12) * inside
        planes[3, i] = own[4 * i + SUPPORT] * F(2) - F(1)
    for i in range(pixels):
        planes[4, i] = (known[4 * i + POSTERIOR] * F(2) - F(1)) * image[4 * i + 3]
        planes[5, i] = (known[4 * i + FIGURE] * F(2) - F(1)) * image[4 * i + 3]
        planes[6, i] = known[4 * i + KNOWN] * on
    for i in range(pixels):
        shown = image[4 * i + 3] * on
        luma = image[4 * i] - own[4 * i]
        chroma = F(CHROMA_WEIGHT) * (
            (image[4 * i + 1] - own[4 * i + 1]) ** 2 + (image[4 * i + 2] - own[4 * i + 2]) ** 2
        )
        error, chroma = min((luma * luma + chroma) / known[4 * i + VARIANCE], F(MAX_ERROR)), np.sqrt(chroma)
        planes[7, i] = F(2) * error / (error + F(3)) * shown
        planes[8, i], planes[9, i] = (
            F(2) * luma / (abs(luma) + knee) * shown,
            F(2) * chroma / (chroma + F(0.05)) * shown,
        )
        planes[15, i] = error
    for i in range(pixels):
        inside = image[4 * i + 3]
        chroma = (image[4 * i + 1] - past[4 * i + 1]) ** 2 + (image[4 * i + 2] - past[4 * i + 2]) ** 2
        change = (image[4 * i] - past[4 * i]) ** 2 + F(CHROMA_WEIGHT) * chroma
        root = np.sqrt(change)
        planes[10, i], planes[16, i] = F(2) * root / (root + knee) * inside, change
        planes[11, i] = min(max(past[4 * i + 3] * F(0.3), F(-1)), F(1)) * inside
    sums, segment = np.zeros((count, 12), np.float32), labels.reshape(-1)
    for i in range(pixels):
        inside, s = image[4 * i + 3], U64(segment[i])
        recent, lasting = colours[RECENT_RATIO, bins[i]] * inside, colours[LASTING_RATIO, bins[i]] * inside
        planes[12, i], planes[13, i] = recent, lasting
        luma = image[4 * i] - luma0
        sums[s, 0] += F(1)
        sums[s, 1] += luma
        sums[s, 2] += luma * luma
        sums[s, 3] += planes[15, i]
        sums[s, 4] += known[4 * i + VARIANCE]
        sums[s, 5] += planes[3, i]
        sums[s, 6] += planes[5, i]
        sums[s, 7] += recent + lasting
        sums[s, 8] += planes[4, i]
        sums[s, 9] += planes[16, i]
    terms, unit = np.zeros((count, CHANGE + 1), np.float32), contrast * contrast
    for s in range(count):
        n = sums[s, 0]
        # Eq. 11, per pixel. The background's variance has a prior worth one pixel, so one pixel has one.
        spread = (max(sums[s, 2] - sums[s, 1] ** 2 / n, F(0)) + F(0.1) * unit) / n + F(NOISE**2)
        own_fit = F(-0.5) * (sums[s, 3] / n + np.log(sums[s, 4] / n / unit)) * on
        background_fit = F(-0.5) * (F(1) + np.log(spread / unit)) * on
        support = sums[s, 5] / n * F(0.96)
        terms[s, 0], terms[s, 1], terms[s, 2], terms[s, 3] = 1, own_fit, background_fit, -prior_cost
        terms[s, 4], terms[s, 5] = np.log(n) / n, np.log((F(1) + support) / (F(1) - support))
        terms[s, 6], terms[s, 7], terms[s, 8] = sums[s, 6] / n, sums[s, 7] / n, sums[s, 8] / n
        terms[s, SIZE], terms[s, CHANGE] = n, sums[s, 9] / n / unit
        sums[s, 10], sums[s, 11] = terms[s, 8] + F(0.3) * terms[s, 7], F(0.3) * (own_fit - background_fit)
    out = channels.reshape(-1)
    for y in range(size):
        for x in range(size):
            i, at = U64(y * size + x), U64(((y + 1) * (size + 2) + x + 1) * 16)
            for c in range(14):
                out[at + U64(c)] = planes[c, i]
            s = U64(segment[i])
            out[at + U64(14)], out[at + U64(15)] = sums[s, 10], sums[s, 11]
    return terms
