"""The names under which files are shipped."""

import os
import re

# In a job's temporary folder, in its staging folder and in a remote driver's bundle alike.
INPUTS, OUTPUTS, SCRATCH, SHIPPED = "inputs", "outputs", "scratch", "files"


def split_alias(entry: str) -> tuple[str, str]:
    """PATH#NAME, unless the # is part of a file's own name."""
    path, _, alias = entry.rpartition("#")
    is_alias = path and "/" not in alias and not os.access(entry, os.F_OK)
    return (path, alias) if is_alias else (entry, "")


def plain_name(name: str) -> str:
    """A name that no URI, glob, list or shell reads as anything else."""
    return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)
