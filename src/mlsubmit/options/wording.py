"""How a command words what its job finds. The default suits a user's own script."""

from collections.abc import Mapping
from typing import NamedTuple

# A command's own script begins a stop() with this for a wrong option that only the rows show.
USAGE_PREFIX = "usage: "


class Wording(NamedTuple):
    # Whether messages and the options in them name the input, as in --drop X=id. A command with
    # one table does not, however many inputs it makes of it.
    names_inputs: bool = True
    # The remedy for text where numbers are wanted.
    text_remedy: str = 'a script takes text with read(${input}, data_type="frame")'
    # By their codes in tables/scan_diagnostics.py, the warnings to put otherwise; "" drops one.
    warnings: Mapping[str, str] = {}
    # The inputs that the command has made itself, and that are not to be warned of.
    own_inputs: tuple[str, ...] = ()
    # Whether the script is the command's own. Then it can warn, and its lines are not shown.
    is_own_script: bool = False
