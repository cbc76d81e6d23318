"""One progressive frame for each interlaced one."""

from collections import deque
from collections.abc import Iterable, Iterator

import av
import av.filter

Timed = tuple[av.VideoFrame, float]


class _Filter:
    """FFmpeg's bwdif for frames of one size. It looks one frame ahead."""

    def __init__(self, picture: av.VideoFrame) -> None:
        self.kind = _kind(picture)
        self._times: deque[float] = deque()
        self._graph = graph = av.filter.Graph()
        width, height, layout = self.kind
        source = graph.add(
            "buffer",
            f"video_size={width}x{height}:pix_fmt={layout}:time_base=1/1"
            f":colorspace={picture.colorspace}:range={picture.color_range}",
        )
        bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
        graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()

    def push(self, picture: av.VideoFrame | None, time: float = 0.0) -> Iterator[Timed]:
        """The frames that are now ready. None ends the stream."""
        self._times.append(time)
        self._graph.vpush(picture)
        while True:
            try:
                yield self._graph.vpull(), self._times.popleft()
            except (av.BlockingIOError, av.EOFError):
                return


def _kind(picture: av.VideoFrame) -> tuple[int, int, str]:
    return picture.width, picture.height, picture.format.name


def deinterlaced(pictures: Iterable[Timed]) -> Iterator[Timed]:
    """The same frames and times. No filter runs until a frame is marked as interlaced."""
    running: _Filter | None = None
    for picture, time in pictures:
        if running and running.kind != _kind(picture):
            yield from running.push(None)
            running = None
        if not running and picture.interlaced_frame:
            running = _Filter(picture)
        if running:
            yield from running.push(picture, time)
        else:
            yield picture, time
    if running:
        yield from running.push(None)
