"""The behaviour tests run by every route to a JVM, and must not be able to tell them apart."""

import os

import pytest

from mlsubmit.host.runtime import find_runtime
from tests.support import cli

ROUTES = {"direct": {}, "spark-submit": {"launcher": "spark-submit"}, "warm": {"warm": True}}
if os.environ.get("SPARK_HOME"):
    # A user's own Spark always goes through spark-submit.
    del ROUTES["direct"]


@pytest.fixture(params=ROUTES)
def route(request, workdir, tempdir):
    """Keywords for `submit`."""
    return ROUTES[request.param]


@pytest.fixture
def flags(route):
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in route.items()]


@pytest.fixture
def run(flags):
    return lambda *words, **keywords: cli(*flags, *words, **keywords)


@pytest.fixture
def runtime():
    return find_runtime(None)
