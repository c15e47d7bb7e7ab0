"""Where a running job's words go. The command line and Python each bring their own."""

from typing import BinaryIO


class Streams:
    """Discards everything, which is what a detached job needs: its folder has it all."""

    # Whether someone is watching, who would want progress.
    is_interactive = False

    def out(self, data: bytes) -> None:
        """What the script prints."""

    def err(self, data: bytes) -> None:
        """Plans, statistics and, if asked for, the JVM's log."""

    def warn(self, message: str) -> None:
        pass

    def note(self, message: str) -> None:
        """Progress that is worth a line, such as an application's id or new state."""

    def progress(self, message: str) -> None:
        """Progress that the next such message replaces; "" clears it."""

    def data_stream(self) -> BinaryIO:
        """Where `--out NAME=-` goes."""
        raise BrokenPipeError

    def check(self) -> None:
        """Raises `BrokenPipeError` if nobody reads stdout any more."""
