"""The `segment` command, with the shipped face model."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from made_results import contents
from pycocotools import mask as coco
from skimage.data import astronaut

from stream_synergy.cli import main

NOSE = (120, 225)  # row and column in scikit-image's astronaut


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    cv2.imwrite("photos/face.png", astronaut()[:300, :400, ::-1])
    cv2.imwrite("photos/wall.jpg", np.full((80, 90, 3), 128, np.uint8))


def test_the_coco_file_lists_every_picture_and_scores_each_object():
    assert main(["segment", "photos", "--model", "face", "--export", "coco=a.json"]) == 0
    data = json.loads(Path("a.json").read_text())
    sizes = [(image["file_name"], image["width"], image["height"]) for image in data["images"]]
    assert sizes == [("face.png", 400, 300), ("wall.jpg", 90, 80)]
    best = data["annotations"][0]
    assert best["image_id"] == data["images"][0]["id"] and coco.decode(best["segmentation"])[NOSE]
    assert best["bbox"] == coco.toBbox(best["segmentation"]).tolist()
    assert best["amodal_bbox"] == pytest.approx(best["bbox"], abs=25)
    assert all(0 <= best[key] <= 1 for key in ("score", "detector_score", "support_score"))


def test_pictures_join_the_users_files_and_are_not_taken_for_input(capsys):
    before = contents(Path("photos"))
    for _ in range(2):
        assert main(["segment", "photos", "-o", "photos", "--explain", "--export", "coco=a.json"]) == 0
        assert "2 pictures;" in capsys.readouterr().out
    after = contents(Path("photos"))
    assert before.items() <= after.items()
    found = json.loads(Path("a.json").read_text())["annotations"]
    sheets = {f"face.explained-{rank + 1}.png" for rank in range(len(found))}
    assert sheets and after.keys() - before.keys() == {"face.segmented.jpg", "wall.segmented.jpg", *sheets}
    change = cv2.absdiff(cv2.imread("photos/face.segmented.jpg"), cv2.imread("photos/face.png"))
    assert change[NOSE].max() > 15 > np.median(change)


def test_an_unreadable_picture_is_named_and_the_rest_are_done(capsys):
    Path("photos/bad.jpg").write_text("not a picture")
    assert main(["segment", "photos", "--export", "coco=a.json"]) == 1
    assert "bad.jpg" in capsys.readouterr().err
    earlier = Path("a.json").read_text()
    assert len(json.loads(earlier)["images"]) == 2
    assert main(["segment", "photos/bad.jpg", "--export", "coco=a.json"]) == 1
    assert Path("a.json").read_text() == earlier


def test_finding_nothing_gives_advice(capsys):
    assert main(["segment", "photos/wall.jpg"]) == 0
    assert "--min-score" in capsys.readouterr().out and Path("photos/wall.segmented.jpg").exists()


@pytest.mark.parametrize("export", ["coco=photos/face.png", "mot=a.txt"])
def test_an_export_over_an_input_or_in_a_format_for_tracks_is_refused(export):
    before = contents(Path())
    assert main(["segment", "photos", "--export", export]) == 2
    assert contents(Path()) == before
