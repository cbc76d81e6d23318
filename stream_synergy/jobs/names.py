"""What outputs are named after."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def names_in_folder(places: Sequence[Path]) -> list[str]:
    """Each source's stem, or `clip-mov` for `clip.mov` where `clip.mp4` lies beside it."""
    stems = [(place, place.name if place.is_dir() else place.stem) for place in places]
    uses = Counter((place.parent, stem.casefold()) for place, stem in stems)
    return [
        stem + place.suffix.replace(".", "-") if uses[place.parent, stem.casefold()] > 1 else stem
        for place, stem in stems
    ]
