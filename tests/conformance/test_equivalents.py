"""Each row of the guide's table gives the same numbers in all three languages."""

import subprocess

import numpy as np
import pytest

from mlsubmit import Session
from tests.conformance.equivalents import EQUIVALENTS, OPERANDS

each_row = pytest.mark.parametrize("row", EQUIVALENTS, ids=lambda row: row.what)


@pytest.fixture(scope="module")
def session():
    with Session() as session:
        yield session


def in_numpy(row):
    return np.squeeze(eval(row.numpy, {"np": np, **OPERANDS})).astype(float)


@pytest.mark.jvm
@each_row
def test_dml_is_numpy(session, row):
    text = row.dml if row.dml.startswith("[") else f"Y = {row.dml}"
    used = ", ".join(f"sum({name})" for name in OPERANDS)
    job = session.submit(dml=f"{text}\nprint(max({used}))", inputs=OPERANDS, outputs=["Y"])
    np.testing.assert_allclose(
        np.squeeze(job.outputs["Y"]), in_numpy(row), 1e-10, 1e-12, strict=False
    )
    assert np.squeeze(job.outputs["Y"]).shape == in_numpy(row).shape


@pytest.mark.extended
@pytest.mark.needs("Rscript")
@each_row
def test_r_is_numpy(row):
    made = [
        f"{name} <- matrix(c({', '.join(map(str, x.flat))}), {len(x)}, byrow=TRUE)"
        for name, x in OPERANDS.items()
    ]
    code = "; ".join([*made, f"cat(format(t(as.matrix({row.r})) + 0, digits=15))"])
    printed = subprocess.check_output(["Rscript", "-e", code], text=True)
    np.testing.assert_allclose(
        np.array(printed.split(), float), in_numpy(row).ravel(), 1e-10, 1e-12
    )
