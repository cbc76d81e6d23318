"""The morphable model (paper 3.3) and its warp."""
