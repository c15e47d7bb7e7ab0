"""Runs a program on the real runtime, as a user's job, and holds its results against the oracle."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlsubmit.jvm.defects import NO_BROADCASTS
from tests.conformance.meanings import is_matrix
from tests.conformance.oracle import Oracle, agrees
from tests.conformance.syntax import Node, parse

# The options of a job in each place. "shuffle" is Spark as it runs for large operands.
PLACES = {
    "driver": {"timeout": 60},
    "spark": {"timeout": 240, "exec": "spark"},
    "shuffle": {"timeout": 240, "exec": "spark", "conf": NO_BROADCASTS},
    "gpu": {"timeout": 60, "gpu": "force"},
}
# A larger matrix is written, since printing it takes longer.
_MOST_PRINTED = 9000


class Program(NamedTuple):
    tree: Node
    inputs: dict


def shown(name, value, output):
    """The statement that reports a variable: a print, or a write to the parameter `output`."""
    if not is_matrix(value):
        return parse(f'print("= " + {name})')
    if value.size > _MOST_PRINTED:
        return parse(f"write({name}, ${output})")
    layout = f"rows={_MOST_PRINTED}, cols={_MOST_PRINTED}, decimal=13"
    return parse(f'print("= " + toString({name}, {layout}))')


def faults(session, program, place):
    """For each result, what is wrong with it or None; or the cause, if the job fails."""
    tree, inputs = program
    right = Oracle(inputs).run(tree).results
    is_finite = all(np.isfinite(value).all() for _, value in right)
    also_right = right if is_finite else Oracle(inputs, skips_zeros=True).run(tree).results
    words = tree.words()
    outputs = [word[1:] for word in words if word[0] == "$" and word[1:] not in inputs]
    for left_over in Path().glob("file*"):
        shutil.rmtree(left_over) if left_over.is_dir() else left_over.unlink()
    job = session.submit(
        dml=str(tree),
        inputs={name: value for name, value in inputs.items() if f"${name}" in words},
        outputs=outputs,
        overwrite=True,
        check=False,
        **PLACES[place],
    )
    if job.returncode:
        return f"fails: {job.cause}"
    printed = iter(job.stdout.split("= ")[1:])
    found = []
    for (output, value), (_, other) in zip(right, also_right, strict=True):
        got = _dense(job.outputs[output]) if output else _number_or_matrix(next(printed, ""))
        found.append(None if agrees(got, value, other) else _difference(got, value, other))
    return found


def fault(session, program, place):
    found = faults(session, program, place)
    return found if isinstance(found, str) else next(filter(None, found), None)


def _dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def _number_or_matrix(text):
    text = re.sub("TRUE", "1", re.sub("FALSE", "0", text, flags=re.I), flags=re.I)
    rows = [line.split() for line in text.replace("\N{INFINITY}", "Inf").strip().split("\n")]
    return np.array(rows, float) if text.endswith("\n\n") else np.array(rows, float).squeeze()


def _difference(got, right, also_right):
    if np.shape(got) != np.shape(right):
        return f"has the shape {np.shape(got)}, not {np.shape(right)}"
    got, right, also_right = np.atleast_2d(got, right, also_right)
    close = [np.isclose(got, each, 1e-8, 1e-9, equal_nan=True) for each in (right, also_right)]
    cell = tuple(np.argwhere(~np.any(close, axis=0))[0])
    return f"has {got[cell]} at [{cell[0] + 1}, {cell[1] + 1}], not {right[cell]}"
