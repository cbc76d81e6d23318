"""How to train. `config` fills this from the `train:` part of a YAML file."""

from dataclasses import dataclass

from ..settings import setting


@dataclass(frozen=True)
class Recipe:
    seed: int = setting(0, "the seed of every random choice", 0, 2**32 - 1)
