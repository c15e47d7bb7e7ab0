# test_whiten.py
from pathlib import Path

import numpy as np
import pytest

import mlsubmit

LIBRARY = Path(__file__).with_name("whiten.dml")


@pytest.fixture(scope="session")
def dml():
    with mlsubmit.Session() as session:
        yield session


@pytest.mark.parametrize("copies", [1, 2])
def test_the_covariance_becomes_the_identity(dml, copies):
    x = np.tile(np.random.default_rng(0).normal(size=(50, 3)) * [1, 5, 9], copies)
    w, rank = dml.call(LIBRARY, "whiten", X=x)
    assert rank == np.linalg.matrix_rank(x)
    np.testing.assert_allclose(np.cov(w.T), np.eye(3), atol=1e-9)


def test_constant_columns_are_refused(dml):
    with pytest.raises(mlsubmit.JobFailed, match="all columns are constant"):
        dml.call(LIBRARY, "whiten", X=np.ones((5, 2)))
