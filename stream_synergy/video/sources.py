"""The two kinds of source, a video and a run of images, as plain generators of frames."""

import math
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import av
from av.format import Flags

from ..errors import SynergyError
from ..frame import Frame
from .clock import DEFAULT_RATE, Clock
from .containers import DECODER_OPTIONS, display_name, main_video, open_container
from .convert import Upright
from .deinterlace import Timed, deinterlaced
from .images import read_image
from .limits import TooLarge

#: Each decoding thread holds frames of its own, and more than this many outrun the tracker anyway.
MOST_THREADS = 4
#: A file may end this much before its header says, and still be whole.
SHORTFALL_SECONDS = 0.2
#: A demuxer that fails this often in a row will not recover.
MOST_READ_ERRORS = 100
MOST_NAMED_IMAGES = 5
# These state their length. For the others FFmpeg guesses it.
_FORMATS_WITH_LENGTH = ("mov", "matroska", "flv")


@dataclass(frozen=True)
class VideoInfo:
    #: How many frames to expect, if the source tells. Headers can be wrong.
    frames: int | None
    #: Frames a second, on average.
    rate: float


class ImageSequence:
    """Images as frames at the default rate. Unreadable ones are left out, as in a damaged video."""

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self.info = VideoInfo(len(paths), DEFAULT_RATE)
        self.warnings: list[str] = []
        self.count = 0

    def frames(self, start: int, stop: Event) -> Generator[Frame, None, None]:
        self.count = min(start, len(self._paths))
        faults = []
        try:
            for path in self._paths[start:]:
                try:
                    image = read_image(path)
                except TooLarge:
                    raise
                except SynergyError as error:
                    faults.append(str(error))
                    continue
                self.count += 1
                yield Frame.from_array(image, self.count - 1, (self.count - 1) / DEFAULT_RATE)
            if faults and self.count == start:
                raise SynergyError(faults[0])
        finally:
            self.warnings += [f"{fault}; it was left out" for fault in faults[:MOST_NAMED_IMAGES]]
            if len(faults) > MOST_NAMED_IMAGES:
                self.warnings.append(f"{self._paths[0].parent}: {len(faults)} images in all were left out")

    def close(self) -> None:
        """Each image is closed as soon as it is read."""


class VideoSource:
    """A file or URL. It gives every frame that can be decoded, and notes any damage in `warnings`."""

    def __init__(self, source: str | Path, threads: int) -> None:
        self._name = display_name(source)
        self._container = container = open_container(source)
        try:
            self._stream = stream = main_video(container, self._name)
        except SynergyError:
            container.close()
            raise
        decoder = stream.codec_context
        decoder.thread_type = "AUTO"
        decoder.thread_count = threads or min(os.cpu_count() or 1, MOST_THREADS)
        decoder.options = dict(DECODER_OPTIONS)
        unstamped = container.format.flags & Flags.no_timestamps.value
        rate = float(
            (decoder.framerate if unstamped else stream.average_rate) or stream.guessed_rate or DEFAULT_RATE
        )
        self.info = VideoInfo(
            stream.frames or round((container.duration or 0) / av.time_base * rate) or None, rate
        )
        self.has_sound = bool(container.streams.audio)
        self.broadcast = bool(container.format.flags & Flags.ts_discont.value)
        self.clock = Clock(self.broadcast)
        self.warnings: list[str] = []
        self.count = 0
        self._first_damage: int | None = None

    def frames(self, start: int, stop: Event) -> Generator[Frame, None, None]:
        """Frames from number `start`. The earlier ones are decoded too, since only that counts them."""
        upright = Upright(self._stream, self._name)
        for index, (picture, time) in enumerate(deinterlaced(self._pictures())):
            if index >= start:
                yield upright(picture, index, time)
            elif stop.is_set():
                return

    def close(self) -> None:
        self._container.close()

    def _pictures(self) -> Iterator[Timed]:
        decode, clock = self._stream.codec_context.decode, self.clock
        tick, period = float(self._stream.time_base or 0), 1 / self.info.rate
        for packet in self._packets():
            try:
                pictures = decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for picture in pictures:
                if picture.is_corrupt:
                    self._note_damage()
                stamp = picture.best_effort_timestamp
                self.count += 1
                yield picture, clock(None if stamp is None else stamp * tick, period)

    def _packets(self) -> Iterator[av.Packet | None]:
        """The video's packets, and then None to drain the decoder."""
        wanted, failures = self._stream.index, 0
        ticks = [float(stream.time_base or 0) for stream in self._container.streams]
        reached = -math.inf
        while failures < MOST_READ_ERRORS:
            try:
                for packet in self._container.demux():
                    if not packet.size:
                        continue
                    failures, index = 0, packet.stream_index
                    reached = max(reached, ((packet.pts or 0) + (packet.duration or 0)) * ticks[index])
                    if index == wanted:
                        if packet.is_corrupt:
                            self._note_damage()
                        yield packet
                break
            except av.FFmpegError as error:
                self._note_damage()
                failures += 1 if isinstance(error, av.InvalidDataError) else MOST_READ_ERRORS
        yield None
        self._check_length(reached)

    def _note_damage(self) -> None:
        if self._first_damage is None:
            self._first_damage = self.count
            self.warnings.append(
                f"{self._name}: damaged or cut short near frame {self.count}; "
                "every frame that could be decoded was used"
            )

    def _check_length(self, reached: float) -> None:
        stated = (self._container.duration or 0) / av.time_base
        slack = max(SHORTFALL_SECONDS, 2 / self.info.rate)
        if self._container.format.name.startswith(_FORMATS_WITH_LENGTH) and reached < stated - slack:
            self.warnings.append(
                f"{self._name}: truncated; it ends after {self.count} frames, "
                f"at {max(reached, 0):.1f} of {stated:.1f} seconds"
            )
