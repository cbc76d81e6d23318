"""Ctrl-C and closed pipes, which `cli.main` treats alike for every command."""

import io
import os
import subprocess
from contextlib import redirect_stdout

import pytest
from annotate_helpers import CLIP, COMMAND, frame_count

from stream_synergy.cli import bench, main
from stream_synergy.cli.console import say


@pytest.mark.parametrize("kind", [SystemError, ImportError])
def test_ctrl_c_that_a_library_has_wrapped_is_still_an_interrupt(monkeypatch, capsys, kind):
    def run(_):
        raise kind("returned a result with an exception set") from cause

    monkeypatch.setattr(bench, "run", run)
    cause = KeyboardInterrupt()
    assert main(["bench"]) == 130 and capsys.readouterr().err == "stream-synergy: interrupted\n"
    cause = None
    with pytest.raises(kind):
        main(["bench"])


def test_the_work_is_finished_though_nobody_reads_what_is_said(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "annotate", CLIP, "--end", "3", "-o", tmp_path / "v.mp4"]
    done = subprocess.run(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 0 and frame_count(tmp_path / "v.mp4") == 3


def test_a_caller_can_collect_what_is_said():
    with redirect_stdout(io.StringIO()) as said:
        say("café")
    assert said.getvalue() == "café\n"
