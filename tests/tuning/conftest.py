import json
import sys

import pytest

PRELUDE = """\
import json, os, sys, time
config = json.loads(os.environ["MLSUBMIT_HYPER_CONFIG"])
p = config["params"]
"""


@pytest.fixture
def write_study(tmp_path):
    """Writes a study whose command runs `body`, which finds the trial's parameters in `p`."""

    def write(body, parameters="{x: {bounds: [0, 1], type: float}}", **keys):
        (tmp_path / "train.py").write_text(PRELUDE + body)
        keys = {
            "command": json.dumps([sys.executable, "-S", "train.py"]),
            "summary_base_dir": "out",
            "tuner": "{name: random}",
            "target": "{name: loss}",
            "parameters": parameters,
        } | keys
        path = tmp_path / "study.yaml"
        path.write_text("".join(f"{key}: {value}\n" for key, value in keys.items() if value))
        return path

    return write
