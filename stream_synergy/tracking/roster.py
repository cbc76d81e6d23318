"""The tracks of one video: who is born, who is lost, and who gets an old ID back."""

from collections.abc import Sequence

import numpy as np

from ..detectors.boxes import overlap
from ..detectors.protocol import Proposal
from ..em.hypothesis import Workspace
from ..em.loop import from_proposal, prepare, run_em
from ..frame import Frame
from ..model import Model
from ..results import Box
from . import identity
from .track import CONFIRMING_CREDIT, PATIENCE, State, Track, follow

#: A proposal, or a hypothesis after centring, that overlaps a track this much is that track.
SAME_PROPOSAL, SAME_OBJECT = 0.45, 0.5
#: Each run of a detector tests at most this many proposals that come to nothing.
MAX_FAILURES = 4
#: A new object that the observer doubts this much is not worth an EM.
LEAST_PRESENCE = -1.0
#: A tentative track that has not earned its credit in this many frames is dropped.
PROBATION = 12
#: With no observer, a run of the detector adds this credit if it sees a track, and takes it if not.
DETECTION_STAKE = 20.0
#: For this many frames after a loss, the place is looked at every PROBE_EVERY frames.
PROBE_FRAMES, PROBE_EVERY = 60, 3
#: A keepsake is taken this often, while the object is at least this much in view.
KEEPSAKE_EVERY, KEEPSAKE_VISIBLE = 10, 0.85
MAX_LOST = 64


class Roster:
    def __init__(self, work: Workspace) -> None:
        self.work = work
        self.live: list[Track] = []
        self.lost: list[Track] = []
        #: Tracks that were confirmed or found again in this frame.
        self.arrivals: list[Track] = []
        #: IDs that prompts will use, which no other track may take.
        self.reserved: set[int] = set()
        self._last_id = 0

    def new_id(self) -> int:
        self._last_id += 1
        while self._last_id in self.reserved:
            self._last_id += 1
        return self._last_id

    def remove(self, id: int) -> Track | None:
        found = [track for track in self.live + self.lost if track.id == id]
        self.live, self.lost = (
            [track for track in tracks if track.id != id] for tracks in (self.live, self.lost)
        )
        return found[0] if found else None

    def review(self, now: float) -> bool:
        """After the live tracks' EM: confirm, lose or forget them. Returns whether one was lost."""
        loss = False
        for track in list(self.live):
            if track.in_view:
                track.seen_at = now
            if track.credit < 0 or track.unseen_frames >= PATIENCE or self._shadows_another(track):
                loss |= track.state is State.ACTIVE
                self.lose(track)
            elif track.state is State.TENTATIVE:
                if track.credit >= CONFIRMING_CREDIT:
                    self._confirm(track)
                elif track.age > PROBATION and track.hypothesis.model.observer:
                    self.lose(track)
            elif (
                track.age % KEEPSAKE_EVERY == 0
                and track.in_view
                and track.hypothesis.visible_fraction > KEEPSAKE_VISIBLE
            ):
                track.keepsake = track.hypothesis.copy()
        remember = self.work.settings.remember_seconds
        self.lost = [track for track in self.lost[-MAX_LOST:] if now - track.seen_at <= remember]
        return loss

    def _shadows_another(self, track: Track) -> bool:
        """Whether a track has slid onto an object that a better track holds."""
        mine = track.hypothesis
        if track.prompted or not track.crowded:
            return False
        better = [
            t.box
            for t in self.live
            if t.hypothesis.model is mine.model and t.hypothesis.support > mine.support
        ]
        return _overlaps(track.box, better, 0.7)

    def lose(self, track: Track) -> None:
        self.live.remove(track)
        if track.state is State.ACTIVE:
            track.state, track.age = State.LOST, 0
            self.lost.append(track)

    def _confirm(self, track: Track) -> None:
        hypothesis = track.hypothesis
        known = [
            (identity.sameness(old.keepsake, hypothesis, old.hypothesis.pose), old)
            for old in self.lost
            if old.hypothesis.model is hypothesis.model
        ]
        sameness, old = max(known, key=lambda pair: pair[0], default=(0.0, track))
        if sameness > 0:
            self.lost.remove(old)
        track.id, track.keepsake = (
            (old.id, old.keepsake) if sameness > 0 else (self.new_id(), hypothesis.copy())
        )
        track.state = State.ACTIVE
        self.arrivals.append(track)

    def consider(self, model: Model, proposals: Sequence[Proposal], frame: Frame, now: float) -> None:
        """Test what a run of the model's detector proposes, and start a track for each new object."""
        if not model.observer:
            sure = [proposal.box for proposal in proposals if proposal.score >= self.work.settings.min_score]
            for track in self.live:
                if track.hypothesis.model is model:
                    track.stake(
                        DETECTION_STAKE if _overlaps(track.box, sure, SAME_PROPOSAL) else -DETECTION_STAKE
                    )
        mine = [track for track in self.live if track.hypothesis.model is model]
        shared = overlap(
            np.array([proposal.box for proposal in proposals]), np.array([track.box for track in mine])
        )
        for track, overlaps in zip(mine, shared.T, strict=True):
            if overlaps.max(initial=0) > SAME_PROPOSAL:
                track.detector_score = proposals[overlaps.argmax()].score
        failures = 0
        for proposal, overlaps in zip(proposals, shared, strict=True):
            if overlaps.max(initial=0) <= SAME_PROPOSAL and failures < MAX_FAILURES:
                failures += not self._start(model, proposal, frame, now)

    def _start(self, model: Model, proposal: Proposal, frame: Frame, now: float) -> bool:
        work = self.work
        if len(self.live) >= work.settings.max_objects:
            return False
        hypothesis = from_proposal(model, frame, proposal, work)
        others = [track.box for track in self.live if track.hypothesis.model is model]
        if (hypothesis.cues.presence or 0) < LEAST_PRESENCE or _overlaps(hypothesis.box, others, SAME_OBJECT):
            return False
        prepare(hypothesis, work)
        run_em([hypothesis], work)
        neighbours = [track.hypothesis for track in self.live if _overlaps(hypothesis.box, [track.box], 0)]
        if neighbours:
            hypothesis.settle(hypothesis.against(neighbours))
        track = Track(hypothesis, model.label, proposal.score)
        if track.score < work.settings.min_score or not track.in_view:
            return False
        track.conclude(work)
        track.seen_at = now
        self.live.append(track)
        if track.credit >= CONFIRMING_CREDIT:
            self._confirm(track)
        return True

    def look_for_lost(self, frame: Frame, now: float) -> None:
        """Look again where detected objects were lost, and search the frame for prompted ones."""
        for track in list(self.lost):
            track.age += 1
            if track.prompted:
                if track.age % PROBE_EVERY == 1:
                    self._search(track, frame)
            elif (
                track.age < PROBE_FRAMES and track.age % PROBE_EVERY == 0 and track.hypothesis.model.observer
            ):
                self._start(track.hypothesis.model, Proposal(track.box, 0.5), frame, now)

    def _search(self, track: Track, frame: Frame) -> None:
        found = identity.search(track.keepsake, frame)
        if found and not _overlaps(
            found.box, [other.box for other in self.live if other.prompted], SAME_OBJECT
        ):
            lost, track.hypothesis, track.velocity = track.hypothesis, found, (0.0, 0.0)
            follow([track], frame, 1.0, self.work)
            if found.support < 0.5:
                track.hypothesis = lost
                return
            track.state = State.ACTIVE
            self.lost.remove(track)
            self.live.append(track)
            self.arrivals.append(track)


def _overlaps(box: Box, others: Sequence[Box], least: float) -> bool:
    return bool(others) and bool(overlap(np.array(box), np.array(others)).max() > least)
