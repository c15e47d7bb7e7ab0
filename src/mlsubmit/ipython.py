"""The cell magic %%dml. `%load_ext mlsubmit` registers it."""

import shlex
import sys
import warnings
from typing import Any

from mlsubmit.api.session import Session
from mlsubmit.cli.flags import parse_flags
from mlsubmit.errors import MlsubmitError, MlsubmitWarning, UsageError, did_you_mean
from mlsubmit.options.values import Bare


class Interrupted(MlsubmitError):
    """In place of KeyboardInterrupt, whose traceback would fill the cell."""


class Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._session: Session | None = None

    def dml(self, line: str, cell: str) -> None:
        """Runs the cell as DML, in a warm JVM that the notebook's cells share.

        %%dml --in X y --out B --driver-memory 4g

        `--in X` gives the script the notebook's variable X, and `--out B` sets B afterwards. The
        line takes every other option of `mlsubmit run`, and NAME=PATH for a file.
        """
        options = self._options(line)
        self._session = self._session or Session()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", MlsubmitWarning)
                warnings.showwarning = lambda text, *_, **__: print(
                    f"warning: {text}", file=sys.stderr
                )
                job = self._session.submit(dml=cell, on_output=_show, **options)
        except KeyboardInterrupt:
            raise Interrupted("the job was interrupted") from None
        self._shell.user_ns.update(job.outputs)

    def _options(self, line: str) -> dict[str, Any]:
        try:
            flags = parse_flags(shlex.split(line))
        except ValueError as error:
            raise error if isinstance(error, UsageError) else UsageError(str(error)) from None
        refused = flags.values.keys() & {"script", "dml", "detach"}
        if refused := refused | (flags.controls.keys() - {"job", "profile"}):
            name = min(refused)
            raise UsageError(f"%%dml takes no --{name.replace('_', '-')}", "leave it out")
        options, variables = {**flags.values, **flags.controls}, self._shell.user_ns
        inputs, nvargs = {}, {}
        for name, equals, place in (word.partition("=") for word in options.pop("inputs", ())):
            if not equals and name not in variables:
                hint = did_you_mean(name, variables) or f"assign it, or write --in {name}=PATH"
                raise UsageError(f"the notebook has no variable {name}", hint)
            value = place if equals else variables[name]
            is_scalar = not equals and (
                isinstance(value, str | int | float) or getattr(value, "ndim", 1) == 0
            )
            if is_scalar:
                nvargs[name] = value.item() if hasattr(value, "item") else value
            else:
                inputs[name] = value
        pairs = (word.partition("=") for word in options.pop("nvargs", ()))
        nvargs |= {name: Bare(value) for name, _, value in pairs}
        return {**options, "inputs": inputs, "nvargs": nvargs}


def _show(text: str) -> None:
    print(text, end="", flush=True)
