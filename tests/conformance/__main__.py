"""Holds the runtime's answers against numpy's, and prints each fault.

python -m tests.conformance operations driver --form 'median|quantile'
python -m tests.conformance programs spark --first 7000 --count 300
"""

import argparse
import contextlib
import os
import re
import sys
import tempfile
import warnings

from mlsubmit import MlsubmitWarning, Session
from tests.conformance import cases, search
from tests.conformance.blame import switchable
from tests.conformance.runner import PLACES


def options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=("operations", "programs"))
    parser.add_argument("place", choices=PLACES)
    parser.add_argument("--form", default="", help="a pattern for the operations to try")
    parser.add_argument("--kind", default="", help="a pattern for the kinds of operand")
    parser.add_argument("--sizes", choices=cases.SIZES)
    parser.add_argument("--every", type=int, default=1, help="try one in so many operations")
    parser.add_argument("--first", type=int, default=0, help="the first seed, or operation")
    parser.add_argument("--count", type=int, default=100, help="of programs")
    parser.add_argument("--stock", action="store_true", help="leave the runtime uncorrected")
    return parser.parse_args()


def faults(session, given):
    if given.what == "programs":
        seeds = range(given.first, given.first + given.count)
        for title, program in search.wrong_programs(session, seeds, given.place):
            yield search.explained(title, program, given.place, is_corrected=not given.stock)
        return
    chosen = [
        case
        for case in cases.all_cases()
        if re.search(given.form, case.form) and re.search(given.kind, case.kind)
        if given.sizes in (None, case.sizes)
    ]
    yield from search.wrong_cases(session, chosen[given.first :: given.every], given.place)


def main():
    given, count = options(), 0
    warnings.simplefilter("ignore", MlsubmitWarning)
    runtime = switchable(is_corrected=False) if given.stock else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as folder, runtime:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder  # thousands of jobs stay out of the user's history
        with Session() as session:
            for text in faults(session, given):
                count += 1
                print(text, flush=True)
    print(f"{count} faults")
    return 1 if count else 0


sys.exit(main())
