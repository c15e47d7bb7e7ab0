"""The metrics that a script prints, as lines of NAME=NUMBER, NAME: NUMBER or NAME,NUMBER."""

import math
import re

ANY_NAME = r"[^\W\d][^=:,\n]{0,79}?"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MOST_METRICS = 200


def line_pattern(name: str) -> re.Pattern[str]:
    """The pattern of a NAME=NUMBER line, with both as groups. `name` is a pattern too."""
    return re.compile(rf"(?m)^[^\S\n]*({name})[^\S\n]*[=:,](.*)")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def printed_metrics(stdout: str) -> dict[str, float]:
    """The NAME=NUMBER lines. The last of each counts, so one that ends as NaN has none."""
    found = {}
    for name, text in dict(line_pattern(ANY_NAME).findall(without_colours(stdout))).items():
        try:
            value = float(text)
        except ValueError:
            continue
        if math.isfinite(value):
            found[name] = int(value) if re.fullmatch(r"\s*-?[0-9]{1,15}\s*", text) else value
    return dict(list(found.items())[-_MOST_METRICS:])
