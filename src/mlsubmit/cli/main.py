"""The entry point. A run does without click, which alone takes as long as a warm job."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from mlsubmit.errors import MlsubmitError, UsageError, log_to_stderr
from mlsubmit.host.cancel import Cancelled, handle_signals
from mlsubmit.host.streams import say

_OWN_FLAGS = ("--help", "-h", "--version")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> NoReturn:
    # Looking for garbage among what is imported, now and at exit, would slow a warm job by a tenth.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _fill_closed_streams()
    handle_signals()
    log_to_stderr()
    code = run_command(sys.argv[1:])
    gc.freeze()
    try:
        if sys.stdout:
            sys.stdout.flush()
    except (OSError, ValueError):
        # Python would try again at exit, and complain.
        os._exit(code or 141)
    sys.exit(code)


def _fill_closed_streams() -> None:
    """Reopens closed standard streams, or the next file opened would become one."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def run_command(words: Sequence[str]) -> int:
    try:
        return _dispatch(list(words))
    except MlsubmitError as error:
        say(f"error: {error}")
        return error.exit_code
    except Cancelled as stop:
        return stop.returncode
    except BrokenPipeError:
        return 141
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(f"error: {where}{error.strerror or error}\n  hint: check free space and permissions")
        return 3


def _dispatch(words: list[str]) -> int:
    is_completing = "_MLSUBMIT_COMPLETE" in os.environ
    if words and not is_completing and words[0] not in _OWN_FLAGS:
        if words[0] == "run" or words[0].startswith("-"):
            from mlsubmit.cli.run import run

            return run(words[1:] if words[0] == "run" else words)
        if words[0] == "check":
            from mlsubmit.cli.check import check

            return check(words[1:])
        if words[0].endswith(("dml", ".yaml")):
            flag = "--job" if words[0].endswith(".yaml") else "-f"
            raise UsageError(f"{words[0]} is not a command", f"write `mlsubmit {flag} {words[0]}`")
    from mlsubmit.cli.group import invoke

    return invoke(words)
