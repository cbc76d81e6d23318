"""Objects through time: the warm start, the detection schedule and identity."""
