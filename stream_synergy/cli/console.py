"""What a long command tells the user while it works."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def _even_if_unread(stream: TextIO) -> Iterator[None]:
    """Once a pipe's reader has gone, as `head` does, lines are dropped and the work goes on."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str) -> None:
    """Print a result. A file's name need not be valid text."""
    encoding = sys.stdout.encoding or "utf-8"
    with _even_if_unread(sys.stdout):
        print(text.encode(encoding, "backslashreplace").decode(encoding))


def warn(text: str) -> None:
    """Print a remark on a line of its own, clear of any progress bar."""
    from tqdm import tqdm

    with _even_if_unread(sys.stderr):
        tqdm.write(f"stream-synergy: {text}", file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """A function of the count so far and the expected total, or None where there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=f" {unit}", leave=False, dynamic_ncols=True) as bar:

        def advance(count: int, expected: int | None) -> None:
            bar.total = expected and max(expected, count)  # A video's header can be wrong.
            bar.update(count - bar.n)

        yield advance


@contextmanager
def long_work() -> Iterator[None]:
    """Explain the pause of a first compilation, and take a request to terminate as Ctrl-C."""
    from numba.core import event

    class FirstCompilation(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                self.said = True
                warn("compiling for this machine, which is done once and can take a minute")

        def on_end(self, _: event.Event) -> None:
            """numba requires both methods."""

    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with event.install_listener("numba:compile", FirstCompilation()):
            yield
    finally:
        signal.signal(signal.SIGTERM, handler)
