"""Start and stop the test clusters. `start` and `stop` beside this file are its commands."""

import argparse
import json
import shlex
import shutil
import sys
from importlib import import_module

from tests.cluster.daemons import ClusterError, Daemons, state_root

KINDS = ("standalone", "yarn", "kubernetes", "s3")


def _start_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tests/cluster/start",
        description="Start a real cluster on loopback and print the variables that select it.",
        epilog='Use: eval "$(tests/cluster/start yarn)". '
        "MLSUBMIT_TEST_STATE names the folder for state and logs.",
    )
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument(
        "--resource",
        action="append",
        metavar="NAME=ADDRESS,...",
        help="standalone: declare a resource on the worker, such as gpu=0,1",
    )
    parser.add_argument("--secure", action="store_true", help="yarn: require Kerberos")
    parser.add_argument("--s3", action="store_true", help="kubernetes: stage through an S3 server")
    parser.add_argument(
        "--runc", action="store_true", help="kubernetes: --s3, and pods from conf/Dockerfile"
    )
    parser.add_argument(
        "--hosts",
        action="store_true",
        help="standalone, yarn: on four hosts with disks of their own",
    )
    return parser


def start(argv: list[str]) -> dict[str, str]:
    """Start a cluster, or find it running with the same options. Returns its variables."""
    options = _start_parser().parse_args(argv)
    daemons = Daemons(state_root() / options.kind)
    ready = daemons.folder / "ready.json"
    if ready.exists() and all(map(daemons.pid, daemons.names())):
        running = json.loads(ready.read_text())
        if running["options"] == vars(options):
            return running["variables"]
    stop(options.kind)
    # Pods may run as another user, who must get through to their own folders.
    state_root().mkdir(mode=0o711, parents=True, exist_ok=True)
    daemons.folder.mkdir(0o711 if options.kind == "kubernetes" else 0o700)
    try:
        module = "hosts" if options.hosts else options.kind
        variables = import_module(f"tests.cluster.{module}").start(daemons, options)
    except BaseException:
        for name in daemons.names():
            daemons.kill(name)
        raise
    ready.write_text(json.dumps({"options": vars(options), "variables": variables}))
    return variables


def stop(kind: str) -> None:
    daemons = Daemons(state_root() / kind)
    for name in daemons.names():
        daemons.kill(name)
    shutil.rmtree(daemons.folder, ignore_errors=True)


def start_command() -> None:
    try:
        variables = start(sys.argv[1:])
    except ClusterError as error:
        sys.exit(f"tests/cluster/start: {error}")
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


def stop_command() -> None:
    parser = argparse.ArgumentParser(
        prog="tests/cluster/stop", description="End test clusters and delete their state."
    )
    parser.add_argument("kind", nargs="?", choices=KINDS, help="default: all")
    chosen = parser.parse_args().kind
    for kind in [chosen] if chosen else KINDS:
        stop(kind)
