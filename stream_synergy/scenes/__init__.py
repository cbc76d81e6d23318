"""One seeded generator of moving, bending, relit and occluded objects, with exact truth."""
