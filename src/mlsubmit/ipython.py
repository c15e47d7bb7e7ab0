"""The cell magic %%dml. `%load_ext mlsubmit` registers it."""

import contextlib
import re
import shlex
import sys
import warnings
from typing import Any

from mlsubmit.api.session import Session
from mlsubmit.cli.flags import parse_flags
from mlsubmit.dml.scan import Scan
from mlsubmit.errors import MlsubmitError, MlsubmitWarning, UsageError, did_you_mean
from mlsubmit.options.values import Bare

_NAME = r"[a-zA-Z][a-zA-Z0-9_]*"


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
                job = self._session.submit(dml=_bound(cell, options), on_output=_show, **options)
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


def _bound(cell: str, options: dict[str, Any]) -> str:
    """A name that the cell does not use as $NAME becomes a variable. No line moves."""
    tokens = Scan(cell).tokens
    used = {token.text[1:] for token in tokens if token.kind == "parameter"}
    words = {token.text for token in tokens}
    first = [f"{name} = ${name}; " for name in options["nvargs"] if name in words - used]
    first += (
        f'{name} = read(${name}, data_type="{_kind(source)}"); '
        for name, source in options["inputs"].items()
        if name not in used
    )
    saved = (word.partition("=")[0] for word in options.get("outputs", ()))
    last = [f"\nwrite({n}, ${n})" for n in saved if n not in used and re.fullmatch(_NAME, n)]
    return "".join([*first, cell, *last])


def _kind(source: object) -> str:
    """A table with text in it is a frame."""
    with contextlib.suppress(AttributeError):
        kinds = (getattr(each, "kind", None) or "Of"[each.is_numeric()] for each in source.dtypes)  # type: ignore[attr-defined]
        return "matrix" if all(kind in "biuf" for kind in kinds) else "frame"
    return "matrix"


def _show(text: str) -> None:
    print(text, end="", flush=True)
