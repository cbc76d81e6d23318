# The defaults, which docs/reference.md lists. Copy this file and set only what should differ.
