"""Hyper-parameter studies: suggest a point, run it, record it, learn from it."""
