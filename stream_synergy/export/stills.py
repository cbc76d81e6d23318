"""The outputs of `segment`: a COCO file, and pictures that join whatever a folder already holds."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType

import cv2
import numpy as np

from ..results import FrameResult
from ..staging import Stage, Target, check_targets, partial_path, publish, unwritable
from .coco import StillsCocoWriter
from .interrupts import InterruptGuard
from .writer import Ending, ExportOptions


class StillOutputs:
    """Like `Outputs`. Each picture is whole by itself, so Ctrl-C publishes new ones under their own names."""

    def __init__(
        self, coco: Path | None, pictures: Sequence[Path], labels: tuple[str, ...], inputs: Iterable[Path]
    ) -> None:
        """`pictures` are all that may be written, and lie in one folder."""
        self._coco, self._pictures, self._labels, self._inputs = coco, pictures, labels, list(inputs)
        self._guard = InterruptGuard()
        self._moves: list[tuple[Path, Path]] = []
        self._stages: list[Stage] = []
        self.images = 0
        self.written: list[Path] = []

    def __enter__(self) -> "StillOutputs":
        check_targets([Target(path) for path in (self._coco, *self._pictures) if path], self._inputs)
        with ExitStack() as cleanup:
            cleanup.callback(self._guard.remove)
            for path in filter(None, (self._coco, *self._pictures[:1])):
                self._stages.append(Stage(path))
                cleanup.callback(self._stages[-1].discard)
            if self._coco:
                self._writer = StillsCocoWriter([self._stages[0].temporary], ExportOptions(self._labels))
                cleanup.callback(self._writer.abandon)
            self._guard.install()
            self._cleanup = cleanup.pop_all()
        return self

    def write(self, name: str, result: FrameResult, pictures: dict[Path, np.ndarray]) -> None:
        self._guard.held = True
        path = self._coco
        try:
            if self._coco:
                self._writer.add_image(result, name)
            for path, picture in pictures.items():
                temporary = self._stages[-1].temporary.with_name(path.name)
                temporary.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
                self._moves.append((temporary, path))
        except OSError as error:
            raise unwritable(path, error) from error
        self.images += 1
        self._guard.release()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._guard.held = True
        cause = self._guard.unmask(error)
        with self._cleanup:
            if self.images and (cause is None or isinstance(cause, KeyboardInterrupt)):
                self._publish(partial=cause is not None)
        if cause is not error:
            raise KeyboardInterrupt

    def _publish(self, partial: bool) -> None:
        moves = [(temporary, path) for temporary, path in self._moves if not (partial and path.exists())]
        if self._coco:
            path = partial_path(self._coco) if partial else self._coco
            check_targets([Target(path)], self._inputs)
            try:
                self._writer.finish(Ending([path]))
            except OSError as error:
                raise unwritable(path, error) from error
            moves.append((self._stages[0].temporary, path))
        publish(moves)
        self.written = [path for _, path in moves]
        for stage in self._stages:
            stage.sweep()
