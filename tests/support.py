"""Runs the real command line as a user's shell would."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
FORMATS = ROOT / "tests/formats"
PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]
COMMAND = [sys.executable, "-m", "mlsubmit"]
FOREVER = 'print("ready")\ni = 0\nwhile (i >= 0) { i = i + 1 }\nprint(i)\n'


def cli(*words, env=None, **keywords):
    """Returns the CompletedProcess, with text streams unless text=False."""
    keywords.setdefault("text", True)
    if "input" not in keywords:
        keywords.setdefault("stdin", subprocess.DEVNULL)
    argv = [*COMMAND, *map(os.fspath, words)]
    return subprocess.run(argv, env={**os.environ, **(env or {})}, capture_output=True, **keywords)


def cli_json(*words, **keywords):
    done = cli(*words, "--json", **keywords)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def start(*words, **keywords):
    """The command line in the background, with pipes."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(os.fspath, words)], text=True, **{**pipes, **keywords})


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def restore_job(sample, user, state):
    """Puts a stored job and its script back, with `user` in place of the samples' /home/user."""
    text = (sample / "record.json").read_text().replace("/home/user", str(user))
    record = json.loads(text)
    folder = shutil.copytree(sample, state / "mlsubmit/jobs" / record["id"])
    write(folder / "record.json", text)
    write(record["script"]["location"], (sample / "script.dml").read_text())
    return folder


def eventually(condition, seconds=90):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def processes_naming(text):
    """Pid and arguments of each live process that has `text` in its command line."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            argv = os.fsdecode((entry / "cmdline").read_bytes()).split("\0")
        except OSError:
            continue
        if any(str(text) in word for word in argv):
            found[int(entry.name)] = argv
    return found


def jvms_under(folder):
    """Pids of the drivers whose temp folder is below `folder`."""
    named = processes_naming(f"-Djava.io.tmpdir={folder}")
    return [
        pid for pid, argv in named.items() if argv[0].endswith("/java") and "-Xmx128m" not in argv
    ]
