"""%%dml in a real kernel."""

import os

import pytest
from jupyter_client.manager import start_new_kernel

from tests.backends.clusters.site import Gate
from tests.support import eventually, jvms_under

pytestmark = pytest.mark.jvm


class Notebook:
    def __init__(self, folder):
        env = {**os.environ, "TMPDIR": str(folder), "IPYTHONDIR": str(folder / "ipython")}
        env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"
        self.folder = folder
        self.kernel, self.client = start_new_kernel(cwd=folder, env=env)

    def run(self, cell, on_text=lambda text: None):
        """All that the cell shows."""
        shown = []

        def show(message):
            content = message["content"]
            if "text" in content:
                on_text(content["text"])
            shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            shown.append("\n".join(content.get("traceback", ())))

        self.client.execute_interactive(cell, output_hook=show, timeout=120, stop_on_error=False)
        return "".join(shown)


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    opened = Notebook(tmp_path_factory.mktemp("notebook"))
    try:
        assert opened.run("import mlsubmit, numpy as np, pandas as pd\n%load_ext mlsubmit") == ""
        yield opened
    finally:
        opened.client.stop_channels()
        opened.kernel.shutdown_kernel(now=True)
    eventually(lambda: not jvms_under(opened.folder), 30)


def test_variables_go_in_and_come_out_through_one_jvm(notebook):
    notebook.run("X, k, F = np.eye(2), 3, pd.DataFrame({'town': ['a', 'b']})")
    cell = "%%dml --in X k F --out Y\nY = X * k\nprint(as.scalar(F[2, 1]))"
    assert notebook.run(cell) == "b\n"
    [jvm] = jvms_under(notebook.folder)
    assert notebook.run("%%dml --in Y --out s\nA = read($Y)\ns = sum(A)") == ""
    assert notebook.run("Y.tolist(), s") == "([[3.0, 0.0], [0.0, 3.0]], 6.0)"
    assert jvms_under(notebook.folder) == [jvm]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("%%dml\nx = 1\nprint(colMean(x))", "colMeans"),
        ("%%dml --in absent\nprint(1)", "the notebook has no variable absent"),
        ("%%dml --detach\nprint(1)", "takes no --detach"),
        ("mlsubmit.submit('absent.dml')", "UsageError"),
    ],
)
def test_our_errors_take_a_few_lines(notebook, cell, said):
    shown = notebook.run(cell)
    assert said in shown and len(shown.splitlines()) <= 5, shown


def test_output_is_live_and_an_interrupt_ends_only_the_job(notebook, tmp_path):
    notebook.run("kept = 5")
    cell = f'%%dml\nprint("a")\n{Gate(tmp_path / "gate").dml}'
    shown = notebook.run(cell, lambda text: notebook.kernel.interrupt_kernel())
    assert shown == "a\nInterrupted: the job was interrupted"
    assert "KILLED" in notebook.run("mlsubmit.get_job('last')")
    assert notebook.run("%%dml --in kept\nprint(kept + 1)") == "6\n"


def test_a_job_and_a_model_are_readable(notebook):
    notebook.run('%%dml\nprint("rmse=0.5")')
    assert notebook.run("mlsubmit.get_job('last')").endswith(" s\n  rmse = 0.5")
    table = "pd.DataFrame({'x': [1., 2, 4, 5], 'y': [2., 4, 8, 10]})"
    assert "linreg on 4 rows, to predict y" in notebook.run(
        f"mlsubmit.fit('linreg', {table}, target='y')"
    )
