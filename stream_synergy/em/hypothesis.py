"""One object hypothesis: its parameters, what it has learnt, and its EM steps on a window."""

import copy
import math
from typing import NamedTuple

import cv2
import numpy as np

from ..compiled import sigmoid
from ..detectors.observer import observe
from ..frame import Frame
from ..model import Model
from ..morphable.model import FILL, POSE_MODES
from ..morphable.warp import inverse, mesh_of, warp
from ..nets.net import Net, Pass
from ..results import Box
from ..segments import oversegment, single_pixels
from ..settings import Settings
from ..window import apart, compose, half_sizes, invert, pixels_to_unit, sample_window
from . import appearance, background, colours, estep, evidence, mstep
from .appearance import FIGURE, KNOWN, POSTERIOR, SUPPORT

#: The window stays put until the object has moved this far in it, so a still picture gives the same pixels.
DEAD_BAND = 0.05
#: The precision of the observed landmarks' mean position, and the weight of each figure/ground label.
LANDMARK_PRECISION, FIGURE_WEIGHT = 4e4, 4.0
#: In a warm start, the precision that ties shape to the last frame's, and texture to the own template.
INERTIA, TEXTURE_INERTIA = 8.0, 10.0
WARM_STEPS, COLD_STEPS = 2, 5
_NO_OUTPUTS = np.zeros((0, 0, 0), np.float32)
_NO_LANDMARKS = np.zeros((0, 2))


class Workspace:
    """The settings of a run, its nets' memory and its accounts. One thread uses it at a time."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._passes: dict[Net, Pass] = {}
        self.restart()

    def restart(self) -> None:
        self.seconds = dict.fromkeys(("detect", "oversegment", "e_step", "m_step", "masks"), 0.0)
        self.iterations = 0

    def pass_of(self, net: Net, size: int) -> Pass:
        if net not in self._passes:
            self._passes[net] = Pass.of(net, size, size)
        return self._passes[net]


class Cues(NamedTuple):
    """Bottom-up evidence about the present window."""

    #: (n, 2) in the window's unit coordinates, and how much they count, 0..1.
    landmarks: np.ndarray = _NO_LANDMARKS
    trust: float = 0.0
    figure: np.ndarray | None = None
    #: The logit of there being an object of the category.
    presence: float | None = None


class Hypothesis:
    """In each frame: `sample`, perhaps `observe`, `oversegment`, then EM, then `learn`.

    An iteration of EM is `m_step`, then the E-step: `score`, `against` any rivals, and `settle`.
    """

    #: Where the template's mesh and landmarks lie in the window, after an M-step.
    mesh: np.ndarray
    #: After an E-step, for each pixel of the window: see `estep.settle`.
    posterior: np.ndarray
    beliefs: np.ndarray

    def __init__(self, model: Model, pose: np.ndarray) -> None:
        self.model, self.view = model, model.views[0]
        #: The template's place in the frame, and the window's.
        self.pose = self.window_pose = pose
        self.fit = mstep.Fit.at(self.view, np.eye(2, 3))
        self.colours = colours.no_colours()
        #: The last window, with its logits as the fourth channel, and its pose; None in a cold start.
        self.last: tuple[np.ndarray, np.ndarray] | None = None
        self.cues = Cues()
        self.to_unit = pixels_to_unit(model.size)

    def copy(self) -> "Hypothesis":
        twin = copy.copy(self)
        twin.template, twin.memory, twin.colours = (
            self.template.copy(),
            self.memory.copy(),
            self.colours.copy(),
        )
        twin.fit = copy.deepcopy(self.fit)
        return twin

    @property
    def to_frame(self) -> np.ndarray:
        """The window's pixels to the frame's."""
        return compose(self.window_pose, self.to_unit)

    @property
    def box(self) -> Box:
        """The whole object's box, were it upright."""
        width, height = (FILL * half for half in half_sizes(self.pose))
        return self.pose[0, 2] - width, self.pose[1, 2] - height, 2 * width, 2 * height

    @property
    def zoom(self) -> float:
        """Frame pixels to a window pixel."""
        half_width, half_height = half_sizes(self.window_pose)
        return 2 * math.sqrt(half_width * half_height) / self.model.size

    @property
    def angle(self) -> float:
        return math.atan2(self.pose[1, 0], self.pose[0, 0])

    def move(self, change: np.ndarray) -> None:
        """Apply a map of the frame onto itself."""
        self.pose, self.window_pose = compose(change, self.pose), compose(change, self.window_pose)
        self.last = self.last and (self.last[0], self.window_pose)

    def sample(self, frame: Frame, window_pose: np.ndarray) -> None:
        if self.last is None or apart(self.window_pose, window_pose) > DEAD_BAND:
            self.window_pose = window_pose
        self.window = sample_window(frame, self.to_frame, self.model.size, self.model.size)
        if self.model.traits.grey:
            self.window[..., 1:3] = 0
        self.cues = Cues()

    def observe(self, work: Workspace) -> None:
        """Ask the model's observer about the window."""
        assert self.model.observer
        seen = observe(
            work.pass_of(self.model.observer, self.model.size), self.window, len(self.view.landmarks)
        )
        trust = float(sigmoid(np.float32(seen.presence))) ** 2
        self.cues = Cues(seen.offsets + self.view.landmarks.astype(float), trust, seen.figure, seen.presence)

    def oversegment(self, work: Workspace) -> None:
        """Prepare the sampled window for EM."""
        traits, window = self.model.traits, self.window
        self.segments = (
            oversegment(window, traits.edges, traits.cell)
            if work.settings.segments
            else single_pixels(len(window))
        )
        self.bins = colours.colour_bins(window)
        self.fit.placement = compose(invert(self.window_pose), self.pose)
        # Keypoints say more of the shape than a figure does, so only a model without them is fitted to one.
        figure = None if self.view.aspect else self.cues.figure
        self._figure_weight = 0.0 if figure is None else FIGURE_WEIGHT * (self.cues.trust or 1)
        self._images = mstep.pyramid(window if figure is None else _with(window, figure))
        self._used: np.ndarray | None = None
        if self.last is None:
            self.before = _with(window, 0)
            self.plate = self.before.copy()
        else:
            before, pose = self.last
            moved = compose(invert(pose), self.window_pose)
            if self.model.detector is None:
                moved = background.background_motion(before, self._images, moved)
                self.plate = warp(self.plate, mesh_of(moved), 2)
                self.cues = Cues(figure=background.figure_against(self.plate, window))
            self.before = (
                before
                if pose is self.window_pose and self.model.detector
                else warp(before, mesh_of(moved), 2)
            )

    def expect(self, support: np.ndarray, belief: np.ndarray) -> None:
        """Start from the category alone: an object with this `support`, seen where `belief` says."""
        self.levels = appearance.statistics(self.window, belief * self.window[..., 3])
        self.template, self.memory = appearance.expected(self.view, self.levels, support)
        self.memory[..., POSTERIOR] = belief
        colours.learn_colours(self.colours, self.bins, self.window, belief, np.inf)

    def forget_parameters(self) -> None:
        """Undo the warm start, but keep what has been learnt of the object."""
        self.fit, self.last = mstep.Fit.at(self.view, self.fit.placement), None
        self.memory[..., POSTERIOR], self.memory[..., FIGURE] = self.template[..., SUPPORT], 0.5

    def m_step(self, work: Workspace) -> None:
        """Fit the morphable model to the pixels that the last E-step gave it (Eq. 13)."""
        view, fit, cues, warm = self.view, self.fit, self.cues, self.last is not None
        first = self._used is None
        if work.settings.m_step:
            believed = self.memory if first else warp(self.beliefs, self.mesh, view.side)
            if not work.settings.weighted_fit:
                believed = np.repeat(self.template[..., SUPPORT:], 4, 2)
            weights = appearance.fit_weights(self.memory, believed, self.template, self._figure_weight)
            if first:
                inertia = INERTIA if warm and self.model.detector else 0.0
                self._centre, self._precision = (
                    fit.shape * (inertia / (1 + inertia)),
                    np.full(len(fit.shape), 1 + inertia),
                )
                self._precision[:POSE_MODES] = 1
            problem = mstep.Problem(
                self.template,
                weights,
                self.levels[0],
                self.levels[3],
                self._centre,
                self._precision,
                TEXTURE_INERTIA if warm else 1.0,
                cues.landmarks,
                LANDMARK_PRECISION * cues.trust / max(len(cues.landmarks), 1),
            )
            reach = self.model.size // 18 if warm and first else 0
            mstep.m_step(view, self._images, problem, fit, WARM_STEPS if warm else COLD_STEPS, reach)
            fit.fold_pose(view)
        self.mesh = fit.points(view)
        self.pose = compose(self.window_pose, fit.placement)

    def score(self, work: Workspace) -> None:
        """The E-step against the background alone: each pixel's log odds, by its segment (Eq. 11)."""
        view, fit, e_step, (labels, count) = self.view, self.fit, self.model.e_step, self.segments
        self.textured = mstep.synthesise(
            self.template, view.texture_bases[0], fit.texture, self.levels[0], self.levels[3]
        )
        back = inverse(self.mesh, view.side, invert(fit.placement))
        self.synthesis, self.carried = (
            warp(self.textured, back, view.side),
            warp(self.memory, back, view.side),
        )
        if self.cues.figure is not None:
            self.carried[..., FIGURE] = self.cues.figure
        run = e_step.net and work.pass_of(e_step.net, view.size)
        self.channels = run.padded[0] if run else np.empty((view.size + 2, view.size + 2, 16), np.float32)
        prior_cost = (fit.shape @ fit.shape + fit.texture @ fit.texture) / (
            2 * (len(fit.shape) + len(fit.texture))
        )
        pictures = self.window, self.synthesis, self.carried, self.before
        self.terms = evidence.gather(
            *pictures,
            self.colours,
            self.bins,
            labels,
            count,
            self.levels,
            min(prior_cost, 3.0),
            work.settings.likelihoods,
            self.channels,
        )
        if run:
            run.forward()
        self.outputs = run.padded[-1].copy() if run else _NO_OUTPUTS
        self.logits = estep.log_odds(self.terms, labels, self.outputs, e_step.weights, e_step.detail)
        if self.last is not None:
            estep.steady(self.logits, self.before, self.terms, labels)

    def against(self, rivals: list["Hypothesis"]) -> np.ndarray:
        """The log odds against the background and the rivals together, on this window's segments (Eq. 12)."""
        odds = np.ones_like(self.logits)
        for rival in rivals:
            to_rival = compose(invert(rival.to_frame), self.to_frame)
            estep.add_rival(
                odds, rival.logits, to_rival, self.segments.labels, self.terms, self.model.e_step.detail
            )
        return np.maximum(self.logits - np.log(odds), -evidence.MAX_LOGIT)

    def settle(self, logits: np.ndarray) -> float:
        """Take the posterior from these log odds. Returns how far it is from the M-step's weights."""
        self.logits, used = logits, self.carried if self._used is None else self._used
        self.posterior, self.beliefs, self.visible, self.area, self.support, change = estep.settle(
            logits, self.window, self.outputs, self.synthesis, self.carried, used
        )
        self._used = self.beliefs
        if self.last is None and self.visible > 1:
            colours.learn_colours(self.colours, self.bins, self.window, self.posterior, np.inf)
        return change / max(self.area, 0.05 * logits.size)

    def accept(self, mask: np.ndarray) -> None:
        """Take a user's mask, 0..1 in the window, as the result of EM."""
        self.expect(mask, mask)
        self.synthesis, self.carried, self.outputs = self.template, self.memory, _NO_OUTPUTS
        self.mesh = self.fit.points(self.view)
        self.settle((2 * mask - 1) * np.float32(evidence.MAX_LOGIT))

    @property
    def visible_fraction(self) -> float:
        return self.visible / max(self.area, 1e-3)

    def learn(self, work: Workspace) -> None:
        """Keep this frame's result as the next one's start, and learn the object from the trusted pixels."""
        first, view = self.last is None and not self.memory[..., KNOWN].any(), self.view
        rate = self.model.traits.learning_rate if work.settings.learning or first else 0.0
        if self.model.detector:
            self.template = self.textured
            seen, beliefs = warp(self.window, self.mesh, view.side), warp(self.beliefs, self.mesh, view.side)
            self.fit.texture[:] = 0
        else:
            # With no category to hold it, the template moves into each window, and so can take any shape.
            self.template, self.memory, seen, beliefs = (
                self.synthesis.copy(),
                self.carried,
                self.window,
                self.beliefs,
            )
            self.template[..., SUPPORT] = beliefs[..., 0]
            background.learn_plate(self.plate, self.window, self.posterior)
            self.pose, self.fit = self.window_pose, mstep.Fit.at(view, np.eye(2, 3))
        appearance.learn(self.template, self.memory, seen, beliefs, self.levels[3], rate, first)
        if rate and self.visible > 4:
            self.levels = appearance.statistics(self.window, self.posterior)
            colours.learn_colours(
                self.colours, self.bins, self.window, self.posterior, self.visible_fraction**2
            )
        self.last = _with(self.window, self.logits), self.window_pose

    def choose_view(self, figure: np.ndarray, margin: float) -> bool:
        """Hand over to the view whose support is most like `figure`, if that is better by `margin` IoU."""
        supports = self.model.supports
        both = supports @ figure.ravel()
        overlaps = both / (supports.sum(1) + cv2.sumElems(figure)[0] - both)
        best = self.model.views[int(overlaps.argmax())]
        if overlaps.max() <= overlaps[self.model.views.index(self.view)] + margin:
            return False
        self.view, self.fit = best, mstep.Fit.at(best, self.fit.placement)
        return True


def _with(window: np.ndarray, fourth: np.ndarray | float) -> np.ndarray:
    changed = window.copy()
    changed[..., 3] = fourth
    return changed
