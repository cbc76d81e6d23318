"""Drawing results: masks, outlines and labels, and pictures of the EM at work."""

from .palette import colour_of
from .styles import STYLES, draw

__all__ = ["STYLES", "colour_of", "draw"]
