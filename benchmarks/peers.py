"""The work that is timed, and the other ways to run it."""

import compileall
import sys
from pathlib import Path

from mlsubmit import submit
from mlsubmit.host import folders
from mlsubmit.host.installation import Installation, find_installation
from mlsubmit.jvm import archive

MLSUBMIT = Path(sys.executable).with_name("mlsubmit")
MLLIB = str(Path(__file__).with_name("mllib_peer.py"))
_MODULES = "--add-modules=jdk.incubator.vector --add-opens=java.base/java.lang.ref=ALL-UNNAMED"

# Each prints one number. $n scales the work.
WORK = {
    "one-line": ("print(1 + $n)", 1),
    "lm": (
        "X = rand(rows=$n, cols=100, seed=1)\ny = X %*% rand(rows=100, cols=1, seed=2)\n"
        "B = lm(X=X, y=y, verbose=FALSE)\nprint(sum(B))",
        20_000,
    ),
    "products": (
        "A = rand(rows=$n, cols=$n, seed=1)\nB = rand(rows=$n, cols=$n, seed=2)\n"
        "for (i in 1:3) {\n  B = A %*% B / $n\n}\nprint(sum(B))",
        3000,
    ),
    "parfor": (
        "R = matrix(0, $n, 1)\nparfor (i in 1:$n) {\n  A = rand(rows=100, cols=100, seed=i)\n"
        "  R[i, 1] = sum((A %*% A %*% A) ^ 2)\n}\nprint(sum(R))",
        500,
    ),
    "spark": ("X = rand(rows=$n, cols=20, seed=1)\nprint(sum(X * X + 1))", 5000),
}


def settle() -> Installation:
    """As on a machine where mlsubmit has been installed and used before."""
    compileall.compile_dir(folders.PACKAGE, quiet=1)
    installation = find_installation(None, None)
    submit("demo")
    archive.build(installation, wait=True)
    return installation


def tenfold(name: str) -> int:
    """The size at which there is ten times the arithmetic."""
    size = WORK[name][1]
    return round(size * 10 ** (1 / 3)) if name == "products" else size * 10


def spark_submit(installation: Installation, words: list[str]) -> list[object]:
    return [
        *(installation.spark.submit, "--master", "local[*]", "--driver-memory", "8g"),
        *("--driver-java-options", _MODULES, "--conf", "spark.driver.host=localhost"),
        *("--conf", "spark.ui.enabled=false", installation.runtime.jar, *words),
    ]


def java_jar(installation: Installation, words: list[str]) -> list[object]:
    java, jar = installation.java.executable, installation.runtime.jar
    return [java, "-Xmx8g", *_MODULES.split(), "-jar", jar, "-exec", "singlenode", *words]


def python_api_lm(context: object, rows: int) -> str:
    from systemds.operator.algorithm import lm

    x = context.rand(rows=rows, cols=100, min=0, max=1, seed=1, sparsity=1)
    y = x @ context.rand(rows=100, cols=1, min=0, max=1, seed=2, sparsity=1)
    return f"{lm(x, y, verbose=False).sum().compute()}\n"
