"""Training the E-step on the tracker's own evidence, so that it learns from its own mistakes."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit
from tqdm import trange

from ..detectors.protocol import Proposal
from ..em import loop
from ..em.appearance import POSTERIOR, SUPPORT
from ..em.estep import WHOLE_OUTPUTS, EStep
from ..em.evidence import CONTEXT, MAX_LOGIT, SIZE, TERMS
from ..em.hypothesis import Hypothesis, Workspace
from ..frame import Frame
from ..model import Model
from ..nets.learning import Learner
from ..scenes.paint import pick, spread, warped
from ..scenes.sequences import Shot
from ..settings import Settings
from ..tracking.track import State, Track, follow
from ..window import half_sizes
from .episodes import HERO, category_episode, object_episode
from .snapshots import Stage

BATCH, RATE = 16, 2.5e-3
#: Each recorded E-step is trained on about this many times, from a store of this many bytes.
REUSE, STORE_BYTES = 4, 4 << 30
#: The evidence is stored as bytes, in steps of this.
QUANTUM = 1 / 40
DETAIL = 0.6
WHOLE_WEIGHT = 0.4
#: A share of the episodes runs with one part of the method off, so that the weights serve those settings too.
VARIANTS = (
    {"segments": False},
    {"likelihoods": False},
    {"learning": False},
    {"m_step": False},
    {"warm_start": False},
)
VARIANT_SHARE = 0.1
#: Below this IoU an episode ends: the evidence no longer says which object is meant.
DERAILED = 0.35
#: The chance, each frame, that a prompted object's posterior is spoilt, so that the net learns to repair it.
SPOILT = 0.07
#: Pixels of one episode err together, so the sigmoid over the net has a strong prior and many episodes.
SIGMOID_EPISODES, SIGMOID_PRIOR = 400, 3000.0


class Record(NamedTuple):
    """One E-step, and its right answers."""

    channels: np.ndarray
    labels: np.ndarray
    terms: np.ndarray
    visible: np.ndarray
    whole: np.ndarray
    inside: np.ndarray


def net_only() -> np.ndarray:
    return np.eye(len(TERMS), dtype=np.float32)[CONTEXT]


def record(hypothesis: Hypothesis, visible: np.ndarray, whole: np.ndarray) -> Record:
    """`visible` and `whole` are uint8 shares of the frame's pixels."""
    size = (hypothesis.model.size,) * 2
    channels = (
        np.rint(hypothesis.channels[1:-1, 1:-1] * np.float32(1 / QUANTUM)).clip(-127, 127).astype(np.int8)
    )
    visible, whole = (
        warped(truth, hypothesis.to_frame, size, cv2.BORDER_CONSTANT) for truth in (visible, whole)
    )
    inside = hypothesis.window[..., 3] > 0
    return Record(
        channels,
        hypothesis.segments.labels.astype(np.int16),
        hypothesis.terms.astype(np.float16),
        visible,
        whole,
        inside,
    )


def play(model: Model, stage: Stage, work: Workspace, rng: np.random.Generator) -> list[Record]:
    """Track through one random episode, and record every E-step."""
    work.settings = Settings(**pick(VARIANTS, rng) if rng.random() < VARIANT_SHARE else {})
    records: list[Record] = []

    def watch(hypothesis: Hypothesis) -> None:
        records.append(record(hypothesis, shot.visible[HERO], shot.whole[HERO]))

    hypothesis, shots, shot = (_start_category if model.detector else _start_object)(model, stage, work, rng)
    if not hypothesis:
        return records
    if not hasattr(hypothesis, "posterior"):  # only a mask needs no EM
        loop.run_em([hypothesis], work, watch)
    track = Track(hypothesis, "", 1.0)
    track.state = State.ACTIVE
    track.conclude(work)
    failures = 0
    for shot in shots:  # noqa: B007
        if not model.detector and rng.random() < SPOILT:
            _spoil(hypothesis, rng)
        follow([track], Frame.from_array(shot.image), 1.0, work, watch)
        truth, found = records[-1].visible > 127, hypothesis.posterior > 0.5
        failures += (truth & found).sum() + 20 < DERAILED * (truth | found).sum()
        if failures > 2 or track.unseen_frames > 4:
            break
    return records


Start = tuple[Hypothesis | None, Iterator[Shot], Shot]


def _start_category(model: Model, stage: Stage, work: Workspace, rng: np.random.Generator) -> Start:
    absent = rng.random() < 0.3
    frames = 1 if absent else pick((1, 1, 12, 24, 40), rng)
    pose, shots = category_episode(stage, model.size * spread(rng, 0.7, 1.2), frames, rng)
    shot, (width, height) = next(shots), np.multiply(half_sizes(pose), 2 * np.exp(rng.normal(0, 0.08, 2)))
    centre = pose[:, 2] + rng.normal(0, 0.05, 2) * (width, height)
    if absent:
        image = pick(stage.props.backgrounds, rng)
        nothing = {HERO: np.zeros(image.shape[:2], np.uint8)}
        shot, centre = Shot(image, nothing, nothing), rng.uniform(0.2, 0.8, 2) * image.shape[1::-1]
    angle = float(np.arctan2(-pose[0, 1], pose[1, 1]))
    proposal = Proposal((centre[0] - width / 2, centre[1] - height / 2, width, height), 1.0, angle=angle)
    hypothesis = loop.from_proposal(model, Frame.from_array(shot.image), proposal, work)
    loop.prepare(hypothesis, work)
    return hypothesis, shots, shot


def _start_object(model: Model, stage: Stage, work: Workspace, rng: np.random.Generator) -> Start:
    boxed = rng.random() < 0.35
    shots = object_episode(
        stage,
        model.size * spread(rng, 0.55, 0.95),
        pick((1, 1, 6), rng) if boxed else pick((12, 30, 50), rng),
        rng,
    )
    shot = next(shots)
    mask, frame = shot.visible[HERO] > 127, Frame.from_array(shot.image)
    if mask.sum() < 200:
        return None, shots, shot
    if not boxed:
        return loop.from_mask(model, frame, mask, work), shots, shot
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top, right, bottom = rng.normal(0.03, 0.04, 4) * (width, height, width, height)
    return (
        loop.from_box(model, frame, (x - left, y - top, width + left + right, height + top + bottom), work),
        shots,
        shot,
    )


def _turned(sample: Record, rng: np.random.Generator, anyhow: bool) -> Record:
    """The record mirrored or not and, for an object that may lie `anyhow`, turned over too."""
    across, down = pick((1, -1), rng), pick((1, -1), rng) if anyhow else 1
    axes = pick(((0, 0), (0, 1)), rng) if anyhow else (0, 0)
    pictures = {
        name: picture[::down, ::across].swapaxes(*axes)
        for name, picture in sample._asdict().items()
        if name != "terms"
    }
    return sample._replace(**pictures)


def _spoil(hypothesis: Hypothesis, rng: np.random.Generator) -> None:
    """Make a patch beside the outline leak into the last frame's result, or drop out of it."""
    size, inside = hypothesis.model.size, hypothesis.posterior > 0.5
    rim = np.argwhere(cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    if len(rim) and hypothesis.last:
        y, x = rng.choice(rim).tolist()
        axes = (int(size * spread(rng, 0.05, 0.3)), int(size * spread(rng, 0.04, 0.15)))
        labels = hypothesis.segments.labels
        oval = cv2.ellipse(
            np.zeros((size, size), np.uint8), (x, y), axes, rng.uniform(0, 180), 0, 360, (1,), -1
        )
        leak = rng.random() < 0.6
        patch = np.isin(labels, labels[oval > 0]) & (inside != leak)
        hypothesis.memory[patch, POSTERIOR] = hypothesis.template[patch, SUPPORT] = 0.95 if leak else 0.05
        hypothesis.last[0][patch, 3] = 3 if leak else -3


def _cells(picture: np.ndarray) -> np.ndarray:
    half = len(picture) // 2
    return picture.reshape(half, 2, half, 2).swapaxes(1, 2).reshape(half, half, 4)


def _answer(learner: Learner, sample: Record) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The net's logits for a record, in its cells, and a function that averages such values by segment."""
    np.multiply(sample.channels, np.float32(QUANTUM), out=learner.run.activations[0])
    learner.run.forward()
    labels = _cells(sample.labels).astype(np.intp)

    def by_segment(values: np.ndarray) -> np.ndarray:
        return (np.bincount(labels.ravel(), values.ravel(), len(sample.terms)) / sample.terms[:, SIZE])[
            labels
        ]

    return learner.run.activations[-1][..., :WHOLE_OUTPUTS], by_segment


def train_e_step(
    model: Model, stage: Stage, steps: int, rng: np.random.Generator, pace: float = 1.0
) -> Model:
    """Improve the model's context net in place, and return the model with its sigmoid fitted anew."""
    net = model.e_step.net
    assert net
    model, work = replace(model, e_step=EStep(net_only(), DETAIL, net)), Workspace(Settings())
    learner = Learner(net, model.size, model.size, steps, RATE * pace)
    store: deque[Record] = deque(maxlen=STORE_BYTES // (24 * model.size**2))
    recorded = 0
    for step in trange(steps, desc="E-step", disable=None):
        while recorded < (step + 30) * BATCH / REUSE:
            records = play(model, stage, work, rng)
            store.extend(records)
            recorded += len(records)
        for _ in range(BATCH):
            sample = _turned(pick(store, rng), rng, anyhow=not model.detector)
            logits, by_segment = _answer(learner, sample)
            inside, errors = _cells(sample.inside), learner.errors[-1]
            wrong = (
                expit(DETAIL * logits + (1 - DETAIL) * by_segment(logits))
                - _cells(sample.visible) / np.float32(255)
            ) * inside
            errors[..., :WHOLE_OUTPUTS] = DETAIL * wrong + (1 - DETAIL) * by_segment(wrong)
            whole = np.s_[..., WHOLE_OUTPUTS : 2 * WHOLE_OUTPUTS]
            errors[whole] = (
                WHOLE_WEIGHT
                * (expit(learner.run.activations[-1][whole]) - _cells(sample.whole) / np.float32(255))
                * inside
            )
            learner.backward()
        learner.step()
    rows, answers = [], []
    # The sigmoid is fitted on episodes that the net has not seen, or it would trust the net too much.
    fresh = (play(model, stage, work, rng) for _ in range(min(steps // 8, SIGMOID_EPISODES)))
    for sample in (sample for records in fresh for sample in records[::3]):
        logits, by_segment = _answer(learner, sample)
        logits = logits.clip(-MAX_LOGIT, MAX_LOGIT)
        chosen = np.flatnonzero(_cells(sample.inside) & (rng.random(logits.shape) < 200 / logits.size))
        mean, terms = (
            by_segment(logits).ravel()[chosen],
            sample.terms[_cells(sample.labels).ravel()[chosen], :CONTEXT],
        )
        rows.append(np.column_stack([terms, mean, logits.ravel()[chosen] - mean]))
        answers.append(_cells(sample.visible).ravel()[chosen] / 255)
    prior = np.append(net_only(), DETAIL)
    weights = logistic(np.concatenate(rows), np.concatenate(answers), prior, SIGMOID_PRIOR) if rows else prior
    return replace(model, e_step=EStep(weights[:-1].astype(np.float32), float(weights[-1]), net))


def logistic(rows: np.ndarray, answers: np.ndarray, prior: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Logistic regression by Newton's method, with a Gaussian prior of precision `strength` at `prior`."""
    weights = prior.astype(float)
    for _ in range(12):
        p = expit(rows @ weights)
        curvature = (rows.T * (p * (1 - p) + 1e-3)) @ rows + strength * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, rows.T @ (p - answers) + strength * (weights - prior))
    return weights
