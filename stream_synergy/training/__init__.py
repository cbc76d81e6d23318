"""Labelled images in, a model out."""
