"""Looks for wrong answers, and reports each in a form that can go into the table of defects."""

from functools import partial

from mlsubmit import Session
from mlsubmit.host.runtime import find_runtime
from tests.conformance import cases, flow
from tests.conformance.blame import blame, switchable
from tests.conformance.generator import generate
from tests.conformance.runner import fault
from tests.conformance.shrinking import shrink


def wrong_cases(session, chosen, place):
    """Yields a line for each case with a fault."""
    for case, found in cases.check(session, chosen, place):
        if _counts(found):
            yield f"{case.form} | {case.kind} | {case.sizes} | {found}"


def wrong_programs(session, seeds, place):
    """Yields each fault, with its program shrunk."""
    for seed in seeds:
        has_blocks = place != "driver" or seed % 10 == 0
        program = flow.generate(seed) if seed % 4 == 3 else generate(seed, has_blocks=has_blocks)
        if _counts(found := fault(session, program, place)):
            yield (
                f"seed {seed}: {found}",
                shrink(program, partial(_fails_alike, session, place, found)),
            )


def explained(title, program, place, *, is_corrected=True):
    with switchable(is_corrected=is_corrected), Session() as session:
        found = fault(session, program, place)
        culprit = blame(partial(fault, session, program, place))
    inputs = "".join(
        f"# ${name} is {x.shape[0]} x {x.shape[1]}\n" for name, x in program.inputs.items()
    )
    return (
        f"{title}\nshrunk: {found}\nto blame: {culprit or 'no rewrite'}\n{inputs}{program.tree}\n"
    )


def _counts(found):
    """An older release refuses by name the functions that it lacks."""
    is_lacking = found and "there is no function" in found
    return found and not (is_lacking and find_runtime(None).release < (3, 4))


def _fails_alike(session, place, first, program):
    """A smaller program may be one that only the compiler finds invalid, with another message."""
    found = fault(session, program, place) or ""
    return found[:30] == first[:30] if first.startswith("fails") else found.startswith("has")
