"""One seeded generator of moving, bending, relit and occluded objects, with exact truth."""

from .demo import demo_clip

__all__ = ["demo_clip"]
