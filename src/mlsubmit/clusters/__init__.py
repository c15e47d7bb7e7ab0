"""Cluster managers behind one small interface; see `base`."""
