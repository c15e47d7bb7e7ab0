"""NVIDIA devices: reading, choosing and leasing them, and checking the libraries they need."""
