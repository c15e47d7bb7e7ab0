"""What is learnt about a job on the way to its start, and kept in its record."""

from typing import NamedTuple

NOT_CHECKED = "not checked"
# In place of a fingerprint, in a check that has the rows from a sample.
ESTIMATED = "estimated"
# Begins the fingerprint of a Delta or Iceberg table.
VERSION = "version:"


class InputInfo(NamedTuple):
    place: str
    bytes: int | None = None
    modified: str | None = None
    # content:, sample: or listing:, and a hash; or version: and a number for each table.
    fingerprint: str = NOT_CHECKED
    rows: int | None = None
    columns: int | None = None


class Sizing(NamedTuple):
    """What `--driver-memory auto` chose, and why. None leaves a value as it was."""

    driver_memory: str
    reason: str
    executor_memory: str | None = None
    num_executors: int | None = None
    # The share of the heap in which the runtime keeps results before it writes them to disk.
    buffer_pool_percent: int | None = None
