"""One timed run. `runner` starts this module as a new process, so that start-up and memory are its own."""

import json
import pickle
import sys
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from ..errors import SynergyError
from ..export.outputs import Outputs
from ..frame import Frame
from ..jobs.job import Job
from ..tracking.stream import track_frames
from ..tracking.tracker import Tracker
from ..video.reader import open_video
from . import STAGES

PERCENTILES = (50, 95, 99)


def _timed(frames: Iterable[Frame], latencies: "array[float]") -> Iterator[Frame]:
    """Note how long it is from handing over each frame until the next one is asked for."""
    for frame in frames:
        began = perf_counter()
        yield frame
        latencies.append(perf_counter() - began)


def _run(job: Job, tracker: Tracker) -> dict[str, Any]:
    """What `run_job` does, with clocks."""
    seconds: dict[str, float] = defaultdict(float)
    latencies, iterations, masks = array("d"), 0, 0
    began = perf_counter()
    with (
        open_video(job.source, job.start, job.end, job.settings.threads) as reader,
        Outputs(job.video, job.exports, job.style, reader) as outputs,
    ):
        for result in track_frames(_timed(reader, latencies), tracker, job.prompts):
            # This thread's own time, since a write also waits for the encoder.
            writing = time.thread_time()
            outputs.write(result)
            seconds["export"] += time.thread_time() - writing
            for stage, spent in result.timings.items():
                seconds[stage] += spent
            iterations += result.iterations
            masks += len(result.objects)
    elapsed, frames = perf_counter() - began, outputs.frames
    seconds["decode"] = reader.decode_seconds
    seconds.update(outputs.video_writer.seconds if job.video else {})
    percentiles = np.percentile(latencies, PERCENTILES)
    return {
        "frames": frames,
        "width": result.frame.width,
        "height": result.frame.height,
        "seconds": elapsed,
        "fps": frames / elapsed,
        "latency_ms": {f"p{p}": 1e3 * value for p, value in zip(PERCENTILES, percentiles, strict=True)},
        "stage_ms": {stage: 1e3 * seconds[stage] / frames for stage in STAGES},
        "iterations": iterations / frames,
        "objects": masks / frames,
        "warnings": reader.warnings,
    }


def _decode_fps(job: Job) -> float:
    began = perf_counter()
    with open_video(job.source, job.start, job.end, job.settings.threads) as reader:
        frames = sum(1 for _ in reader)
    return frames / (perf_counter() - began)


def start_up(job: Job) -> Tracker:
    """A tracker after one frame has been all the way through, which loads or compiles every kernel."""
    tracker = Tracker(job.models, config=job.settings)
    tracker.warm_up()
    _run(replace(job, end=1, prompts=tuple(prompt for prompt in job.prompts if prompt.frame == 0)), tracker)
    return Tracker(job.models, config=job.settings)


def measure(job: Job, launched: float) -> dict[str, Any]:
    """`launched` is the `time.time()` at which this process was asked for."""
    tracker = start_up(job)
    startup = time.time() - launched
    return _run(job, tracker) | {"startup_seconds": startup, "decode_only_fps": _decode_fps(job)}


if __name__ == "__main__":
    try:
        print(json.dumps(measure(pickle.load(sys.stdin.buffer), float(sys.argv[1]))))
    except (SynergyError, OSError) as error:
        sys.exit(str(error))
