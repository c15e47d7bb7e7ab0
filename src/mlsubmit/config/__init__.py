"""Job files, profiles and the YAML they are written in."""
