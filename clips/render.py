"""Rebuilds astronaut.mp4 and its truth, astronaut.txt: `uv run clips/render.py`."""

from pathlib import Path

from stream_synergy.bench.clips import render

folder = Path(__file__).parent
clip = render(folder, height=360, faces=2, frames=150)
clip.path.replace(folder / "astronaut.mp4")
clip.truth.replace(folder / "astronaut.txt")
