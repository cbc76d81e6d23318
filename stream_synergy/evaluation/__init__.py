"""Scoring results against a user's truth: tracks in video, and detections in stills (paper 5)."""
