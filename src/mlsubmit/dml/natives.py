"""The functions that the runtime has in Java, from natives.yaml."""

from functools import cache
from pathlib import Path

from mlsubmit.dml import functions
from mlsubmit.dml.functions import Function
from mlsubmit.dml.scan import Scan


@cache
def load() -> dict[str, Function]:
    import yaml

    found: dict[str, Function] = {}
    table = yaml.safe_load(Path(__file__).with_name("natives.yaml").read_bytes())
    for names, (declared, summary) in table.items():
        arguments, _, results = declared.partition("->")
        scan = Scan(f"f = function({arguments}) return ({results}) {{}}")
        function = functions.signature(scan, scan.definitions["f"])._replace(summary=summary)
        found |= {name: function._replace(name=name) for name in names.split()}
    return found
