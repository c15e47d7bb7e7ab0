"""Inputs and outputs: users' files and Python objects to and from what the runtime reads."""
