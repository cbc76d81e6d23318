"""Sources in, video out."""
