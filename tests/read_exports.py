"""Read exports with other people's tools. It runs in the environment that `.ci/readers` makes.

Usage: read_exports.py FOLDER. It leaves there `read.json`, with what each tool saw.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import datumaro
import numpy as np
import supervision
import trackeval
from pycocotools import mask as coco

FRAMES = 6


def code(mask):
    return coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()


def benchmark(folder, name, kind, label, **config):
    """The export as trackeval sees it, and its HOTA against itself."""
    root = folder / f"trackeval-{name}"
    copy, suffix = (shutil.copytree, "") if name == "davis" else (shutil.copy, ".txt")
    for place in (root / "truth", root / "trackers/ours/data"):
        place.mkdir(parents=True)
        copy(folder / name, place / f"clip{suffix}")
    if name == "mot":  # In a truth file the score's column is a whole number, and 0 means "ignore".
        truth = root / "truth/clip.txt"
        truth.write_text(re.sub(r"[\d.]+(?=,-1,-1,-1)", "1", truth.read_text()))
    config |= {"GT_FOLDER": str(root / "truth"), "TRACKERS_FOLDER": str(root / "trackers")}
    dataset = kind(config | {"GT_LOC_FORMAT": "{gt_folder}/{seq}.txt", "SEQ_INFO": {"clip": FRAMES}})
    raw = dataset.get_raw_seq_data("ours", "clip")
    data = dataset.get_preprocessed_seq_data(raw, label)
    hota = trackeval.metrics.HOTA().eval_sequence(data)["HOTA"]
    objects = [
        [frame, int(id), shape.tolist() if name == "mot" else shape["counts"].decode()]
        for frame in range(FRAMES)
        for id, shape in zip(raw["tracker_ids"][frame], raw["tracker_dets"][frame], strict=True)
    ]
    return {"HOTA": float(hota.mean()), "objects": objects}


def with_datumaro(path, format):
    dataset = datumaro.Dataset.import_from(str(path), format)
    names = dataset.categories()[datumaro.AnnotationType.label]
    return [
        {
            "item": item.id,
            "label": names[shape.label].name,
            **shape.attributes,
            **({"points": list(shape.points)} if format == "cvat" else {"mask": code(shape.image)}),
        }
        for item in sorted(dataset, key=lambda item: item.id)
        for shape in sorted(item.annotations, key=lambda shape: shape.attributes["track_id"])
        if shape.type != datumaro.AnnotationType.bbox
    ]


def with_supervision(root):
    dataset = supervision.DetectionDataset.from_yolo(
        str(root / "images"), str(root / "labels"), str(root / "data.yaml"), force_masks=True
    )
    return {
        Path(path).name: [[dataset.classes[kind], code(mask)] for _, mask, _, kind, *_ in found]
        for path, _, found in dataset
    }


if __name__ == "__main__":
    folder, kinds = Path(sys.argv[1]), trackeval.datasets
    read = {
        "kitti-mots": benchmark(folder, "kitti-mots", kinds.KittiMOTS, "car"),
        "mots": benchmark(folder, "mots", kinds.MOTSChallenge, "pedestrian", SKIP_SPLIT_FOL=True),
        "mot": benchmark(
            folder, "mot", kinds.MotChallenge2DBox, "pedestrian", SKIP_SPLIT_FOL=True, DO_PREPROC=False
        ),
        "davis": benchmark(folder, "davis", kinds.DAVIS, "general"),
        "cvat": with_datumaro(folder / "cvat.xml", "cvat"),
        "coco": with_datumaro(folder / "annotations/instances_default.json", "coco_instances"),
        "yolo": with_supervision(folder / "yolo"),
    }
    (folder / "read.json").write_text(json.dumps(read))
