"""Annotating files: one job, or a batch of them over this machine's cores or a cluster."""
