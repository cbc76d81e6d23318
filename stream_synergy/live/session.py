"""The loop that tracks the newest frame, and everything that the page can ask of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import SynergyError
from ..export.outputs import Outputs
from ..prompts import Prompt
from ..results import Box, FrameResult
from ..settings import Settings
from .display import Display
from .inbox import Arrival, Inbox
from .script import Script
from .sources import Playback, Source
from .sources.base import Status

if TYPE_CHECKING:
    from ..tracking.tracker import Tracker

#: How often to look at the source's status, and whether to stop, while no frames come.
IDLE_SECONDS = 0.1
MIN_BOX_PIXELS = 8
MODEL_CHOICES = {"face": ("face",), "car": ("car",), "face + car": ("face", "car"), "boxes only": ()}
COMPILING = Status(
    "Compiling the tracker", "This takes up to a minute the first time, and a moment after that."
)


@dataclass(frozen=True)
class Setup:
    """What the command line chose."""

    models: Sequence[str] = ("face",)
    settings: Settings = field(default_factory=Settings)
    prompts: Sequence[Prompt] = ()
    style: str = "overlay"
    #: Where the Record button writes.
    recordings: Path = Path()


class Session:
    """`run` owns the tracker. Other threads read `state` and `display.picture`, and post to `inbox`.

    The methods from `switch` down are such commands. `report` is given lines for the terminal.
    """

    def __init__(
        self,
        open_home: Callable[[], Source],
        setup: Setup,
        report: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.inbox = Inbox()
        self.display = Display(setup.style, setup.recordings)
        self.script = Script(setup.prompts)
        self.source = self._home = open_home()
        self.display.mirrored = self.source.mirrored
        #: Called after each change of `state` or the picture.
        self.on_change: Callable[[], None] = lambda: None
        #: Nothing is drawn while no page is open.
        self.watched = False
        #: Takes each frame of the first source that gives any, once.
        self.outputs: Outputs | None = None
        self.ready = False
        self.stopping = False
        self.tracked = 0
        self._open_home, self._report = open_home, report
        self._settings = setup.settings
        named = {models: name for name, models in MODEL_CHOICES.items()}
        self._model = named.get(tuple(setup.models)) or " + ".join(Path(name).name for name in setup.models)
        self._models = MODEL_CHOICES | {self._model: tuple(setup.models)}
        self._saved_index = -1
        self._result: FrameResult | None = None
        self._stale = False
        self._status: Status | None = None
        self._notice: dict[str, object] | None = None
        self._notices = 0
        self._publish()

    def run(self) -> None:
        """Track until `stopping` is set. Then release the source and finish the recording."""
        try:
            self._tracker = self._load(self._model)
            self.ready = True
            self._start(self.source)
            while not self.stopping:
                commands, arrival = self.inbox.take(IDLE_SECONDS)
                if arrival is not None:
                    self._track(arrival)
                for command in commands:
                    with self._noticing():
                        command()
                if self._stale and self.watched:
                    self._show(None)
                self._publish()
        finally:
            self.source.stop()
            with self._noticing():
                self.record(False)

    def _load(self, model: str) -> "Tracker":
        # Importing numba takes a while, and the page should be up first.
        from ..tracking.tracker import Tracker

        tracker = Tracker(list(self._models[model]), config=self._settings)
        tracker.warm_up()
        return tracker

    def _start(self, source: Source) -> None:
        if isinstance(source, Playback):
            source.looping = self.outputs is None
        source.start(self.inbox)

    def _track(self, arrival: Arrival) -> None:
        frame = arrival.frame
        if not isinstance(self.source, Playback):
            # Exports then line up with the frames of the output video.
            frame = replace(frame, index=0 if self._result is None else self._result.index + 1)
        if arrival.jump:
            self._tracker.reset()
        prompts = self.script.due(frame.index, arrival.jump)
        for prompt in prompts:
            with self._noticing():
                self._apply(prompt)
        # A prompt that does not fit the frame fails one update and is then gone.
        result = None
        for _ in range(len(prompts) + 1):
            with self._noticing():
                result = self._tracker.update(frame)
                break
        if result is None:
            return
        self._keep(result)
        self.tracked += 1
        if self.watched or self.display.recording:
            self._show(arrival)
            self.on_change()
        if self.outputs is not None and result.index > self._saved_index:
            self._saved_index = result.index
            self.outputs.write(result)

    def _apply(self, prompt: Prompt) -> None:
        if not prompt.end:
            self._tracker.prompt(box=prompt.box, mask=prompt.mask, id=prompt.id, label=prompt.label)
        elif prompt.id is not None:
            self._tracker.drop(prompt.id)

    def _keep(self, result: FrameResult) -> None:
        self._result, self._stale = result, True
        if result.objects:
            self.script.see(result.objects[-1].id)

    def _show(self, arrival: Arrival | None) -> None:
        if (result := self._result) is None:
            return
        self._stale = False
        visible = {obj.id for obj in result.objects}
        counts = {"tracked": self.tracked, "dropped": self.inbox.dropped}
        with self._noticing():
            self.display.show(
                result, lambda: [e for e in self._tracker.explain() if e.id in visible], counts, arrival
            )

    @contextmanager
    def _noticing(self) -> Iterator[None]:
        """Tell the user of a failure that need not end the session."""
        try:
            yield
        except (SynergyError, OSError) as error:
            self._tell(str(error), trouble=True)

    def _tell(self, text: str, **extras: object) -> None:
        self._notices += 1
        self._notice = {"number": self._notices, "text": text, **extras}
        self._report(text)

    def _publish(self) -> None:
        status = self.source.status if self.ready else COMPILING
        if status and status.trouble and status != self._status:
            self._report(f"{status.title}. {status.detail}")
        elif not status and self._status and self._status.trouble:
            self._report("Tracking has resumed.")
        self._status = status
        recording = self.display.recording
        self.state: dict[str, Any] = {
            "ready": self.ready,
            "status": status and vars(status),
            "source": self.source.describe(),
            "home": None if self.source is self._home else self._home.name,
            "view": self.display.view,
            "mirrored": self.display.mirrored,
            "model": self._model,
            "models": list(self._models),
            "detect_every": self._settings.detect_every,
            "warm_start": self._settings.warm_start,
            "prompt_frames": sorted({prompt.frame for prompt in self.script.boxes()}),
            "recording": None if recording is None else int(recording.seconds),
            "saving": self.outputs is not None,
            "notice": self._notice,
        }
        self.on_change()

    def switch(self, source: Source | None) -> None:
        """Go over to another source. None is the one that the session began with."""
        if source is None:
            if self.source is self._home:
                return
            source = self._home = self._open_home()
        self.source.stop()
        self.inbox.clear()
        if self.outputs is not None and self._saved_index >= 0:
            self.outputs = None
            self._tell(f"The output files end here. They hold {self.source.name} only.")
        self.source, self.script, self._result = source, Script(), None
        self.display.mirrored, self.display.picture = source.mirrored, None
        self._tracker.reset()
        self._start(source)

    def set_view(self, view: str) -> None:
        self.display.view, self._stale = view, True

    def set_mirrored(self, mirrored: bool) -> None:
        self.display.mirrored, self._stale = mirrored, True

    def set_model(self, model: str) -> None:
        if model not in self._models:
            raise SynergyError(f"the model must be one of: {', '.join(self._models)}")
        if self.outputs is not None and self._saved_index >= 0:
            raise SynergyError("the model cannot change while -o or --export is writing, as IDs would repeat")
        self._tracker, self._model = self._load(model), model
        self._track_again()

    def configure(self, **changes: Any) -> None:
        self._tracker.settings = self._settings = replace(self._settings, **changes)

    def playback(self) -> Playback:
        if not isinstance(self.source, Playback):
            raise SynergyError("only a file can do that")
        return self.source

    def add_box(self, shown: Box, track_id: int | None) -> None:
        """Follow what is in a box, given in fractions of the picture as shown. An ID corrects that track."""
        if self._result is None:
            raise SynergyError("there is no picture to draw on yet")
        frame = self._result.frame
        left, top, width, height = shown
        if self.display.mirrored:
            left = 1 - left - width
        x0, x1 = (round(min(max(x, 0), 1) * frame.width) for x in (left, left + width))
        y0, y1 = (round(min(max(y, 0), 1) * frame.height) for y in (top, top + height))
        if min(x1 - x0, y1 - y0) < MIN_BOX_PIXELS:
            raise SynergyError(f"a box must be at least {MIN_BOX_PIXELS} pixels each way")
        self._prompt(Prompt(frame.index, track_id or self.script.new_id(), box=(x0, y0, x1 - x0, y1 - y0)))
        self._track_again()

    def drop(self, track_id: int) -> None:
        if (result := self._result) is not None:
            self._prompt(Prompt(result.index, track_id, end=True))
            self._keep(replace(result, objects=tuple(obj for obj in result.objects if obj.id != track_id)))

    def clear_boxes(self) -> None:
        for track_id in {prompt.id for prompt in self.script.boxes() if prompt.id is not None}:
            self.drop(track_id)
        self.script.prompts = ()

    def record(self, on: bool) -> None:
        if on:
            self.display.start_recording(self._result)
        elif path := self.display.finish_recording():
            self._tell(f"Recorded {path}", recording=path.name)

    def _prompt(self, prompt: Prompt) -> None:
        if isinstance(self.source, Playback):
            self.script.add(prompt)
        self._apply(prompt)

    def _track_again(self) -> None:
        """Show the effect of a change on the frame that it was made on, even if no other follows."""
        if self._result is not None:
            self._keep(self._tracker.update(self._result.frame))
