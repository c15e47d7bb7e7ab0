"""Local inputs reach a cluster, outputs come back, and the guard holds on HDFS."""

import numpy as np
import pytest

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("kind", ["yarn"], indirect=True)]


@pytest.mark.extended
def test_a_ready_algorithm_with_local_files(site):
    X = np.random.default_rng(3).integers(0, 99, (1500, 2)) / 4
    rows = "".join(f"{a};{b}\n".replace(".", ",") for a, b in X)
    site.write("_x [1].csv", "SchemaInference\na;b\n" + rows)
    np.save(site.folder / "y.npy", X @ [2, -1] + 5)
    done = site.run(
        *("-f", "linreg", *site.on("cluster"), "-exec", "spark", "--num-executors", "1"),
        *("--in", "X=_x [1].csv", "--in", "y=y.npy", "--out", "B=-"),
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(list(map(float, done.stdout.split())), [2, -1, 5])
    assert "rows=1500" in done.stderr


@pytest.mark.extended
def test_a_folder_on_hdfs_is_kept_unless_it_is_an_output(site):
    folder = f"/tmp/{site.folder.name}-{np.random.default_rng().integers(1 << 40)}"
    site.hdfs("CREATE", f"{folder}/mine/thesis.tex", b"mine")
    site.hdfs("CREATE", f"{folder}/earlier/part-00000", b"1,2\n")
    script = """
        X = matrix(7, 1, 1)
        write(X, $a, format="csv")
        while (FALSE) {}
        write(X, $b, format="csv")
    """
    words = ["-f", site.write("s.dml", script), *site.on("client")]
    words += ["-nvargs", f"a={folder}/earlier", f"b=hdfs://{folder}/mine"]

    refused = site.run(*words)
    assert refused.returncode == 1
    assert f"{folder}/mine, which holds thesis.tex" in refused.stderr
    assert "--overwrite" in refused.stderr
    kept = {f"{folder}/{name}" for name in ("mine/thesis.tex", "earlier", "earlier.mtd")}
    assert set(site.hdfs_files(folder)) == kept

    assert site.run(*words, "--overwrite").returncode == 0
    assert site.hdfs("OPEN", f"{folder}/mine") == b"7.0\n"
