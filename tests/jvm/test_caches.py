"""What is built once to make later starts quick."""

import os
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from mlsubmit import submit
from mlsubmit.host import artifacts, folders
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import archive, hadoop_defaults
from tests.support import cli, write

pytestmark = pytest.mark.usefixtures("workdir")


def test_hadoops_short_defaults_hold_every_setting():
    def settings(jar, name):
        properties = ElementTree.fromstring(jar.read(name)).iter("property")
        return [[(x.tag, x.text) for x in each if x.tag != "description"] for each in properties]

    spark = find_installation(None, None).spark
    hadoop_defaults.ensure(spark)
    original = next(spark.jars_folder.glob("hadoop-client-api-*.jar"))
    with ZipFile(hadoop_defaults.jar(spark)) as short, ZipFile(original) as hadoop:
        for name in ("core-default.xml", "mapred-default.xml", "yarn-default.xml"):
            assert settings(short, name) == settings(hadoop, name)
            assert len(short.read(name)) < len(hadoop.read(name)) / 2


@pytest.mark.jvm
def test_the_class_archive_is_built_and_used():
    installation = find_installation(None, None)
    submit("demo")
    archive.build(installation, wait=True)
    log = "spark.driver.extraJavaOptions=-Xlog:class+load:file=classes.txt"
    assert cli("-f", "demo", "--conf", log).returncode == 0
    with open("classes.txt") as loaded:  # noqa: PTH123
        assert any("api.DMLScript source: shared objects file" in line for line in loaded)


@pytest.mark.jvm
@pytest.mark.extended
def test_damaged_caches_heal(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    monkeypatch.setattr(archive, "look_after", lambda *args, **keywords: None)
    expected = submit("demo").stdout
    installation = find_installation(None, None)
    write(archive.class_archive(installation), "not an archive")
    for path in filter(os.path.isfile, folders.cache_folder().iterdir()):
        path.write_bytes(b"damage")
    assert submit("demo").stdout == expected


def test_racing_builders_build_once(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    builds = []

    def build(folder):
        builds.append(folder)
        return write(folder / "out", "whole")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: artifacts.build_once(tmp_path / "thing", build), range(8)))
    assert (len(builds), artifacts.is_sound(tmp_path / "thing")) == (1, True)
    write(tmp_path / "thing", "wholE")
    assert not artifacts.is_sound(tmp_path / "thing")
