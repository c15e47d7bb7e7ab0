"""The algorithms of `fit`. Each one's DML file declares its settings and their defaults."""

from collections.abc import Mapping

from mlsubmit.api.diagnostics import list_params
from mlsubmit.dml import catalog
from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options.values import Argument

WITHOUT_TARGET = ("kmeans", "pca")
_TAKES = {
    "integer": ("a whole number", ("int",)),
    "double": ("a number", ("int", "double")),
    "boolean": ("TRUE or FALSE", ("boolean",)),
    "string": ("a word", ("string",)),
}
_WORDS = {"family": ("poisson", "gamma"), "task": ("auto", "classify", "regress")}


def script(name: str) -> str:
    return str(catalog.own_folder() / "mlsubmit" / f"{name}.dml")


def check_name(algorithm: str) -> None:
    known = catalog.fit_algorithms()
    if algorithm not in known:
        hint = did_you_mean(str(algorithm), known) or f"use one of {', '.join(known)}"
        raise UsageError(f"there is no algorithm {algorithm}", hint)


def setting_types(algorithm: str) -> dict[str, str]:
    """The type of each setting. All algorithms have `keep_case`, and a seed for the folds."""
    found = list_params(f"{catalog.FIT_PREFIX}{algorithm}")
    return {each["name"]: each["type"] for each in found} | {
        "seed": "integer",
        "keep_case": "boolean",
    }


def check_settings(algorithm: str, given: Mapping[str, Argument]) -> None:
    types = setting_types(algorithm)
    listing = f"`mlsubmit params {catalog.FIT_PREFIX}{algorithm}` lists them"
    for name, value in given.items():
        if name not in types:
            raise UsageError(
                f"{algorithm} has no setting {name}", did_you_mean(name, types) or listing
            )
        words, accepted = _TAKES[types[name]]
        if name in _WORDS and value.text not in _WORDS[name]:
            words, accepted = " or ".join(_WORDS[name]), ()
        if value.type not in accepted:
            raise UsageError(f"{name} cannot be {value.text}", f"give {words}")
        if value.type in ("int", "double") and not 0 <= float(value.text) < 2**31:
            raise UsageError(f"{name} cannot be {value.text}", "give a number from 0 to 2 billion")
