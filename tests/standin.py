"""A stand-in for `java` that speaks the driver's protocol, so that a job takes milliseconds.

It runs a few statements of DML, one a line, and skips the others. `halt(SIGNAL)` is its own.
"""

import json
import os
import re
import select
import sys


def frame(kind, payload=b""):
    return b"\x1emlsubmit %s %d\n%s" % (kind.encode(), len(payload), payload)


def run(request):
    """Yields frames, and b"" while it waits."""
    values = {
        name: text.strip('"').removeprefix("file:") for name, text in request["arguments"].items()
    }
    matrices, causes = {}, []
    yield frame("start", b"%d" % request["version"])
    for line in request["script"].splitlines():
        if found := re.fullmatch(r'print\((?:"(.*)"|\$(\w+))\)', line):
            yield frame("out", f"{found[1] or values[found[2]]}\n".encode())
        elif found := re.fullmatch(r"(\w+) = as.matrix\((\d+)\)", line):
            about = {"data_type": "matrix", "format": "csv", "rows": 1, "cols": 1}
            matrices[found[1]] = f"{found[2]}\n".encode(), json.dumps(about).encode()
        elif found := re.fullmatch(r"(\w+) = read\(\$(\w+)\)", line):
            matrices[found[1]] = _read(values[found[2]]), _read(values[found[2]] + ".mtd")
        elif found := re.fullmatch(r"write\((\w+), \$(\w+)\)", line):
            for suffix, content in zip(("", ".mtd"), matrices[found[1]], strict=True):
                with open(values[found[2]] + suffix, "wb") as file:
                    file.write(content)
        elif found := re.match(r'gate = read\("file:([^"]*)"', line):
            yield from _wait_for(found[1])
        elif found := re.fullmatch(r"halt\((\d+)\)", line):
            os.kill(os.getpid(), int(found[1]))
        elif found := re.fullmatch(r'stop\("(.*)"\)', line):
            causes = [["org.apache.sysds.runtime.DMLScriptException", found[1]]]
            print(
                f"DMLScriptException: {found[1]}\n\tat Program.execute", file=sys.stderr, flush=True
            )
            break
    outcome = {"ok": not causes, "stage": "script", "causes": causes, "app_id": None, "stats": {}}
    yield frame("outcome", json.dumps(outcome).encode())


def _read(path):
    with open(path, "rb") as file:
        return file.read()


def _wait_for(pipe):
    descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    try:
        while not select.select([descriptor], [], [], 0.01)[0]:
            yield b""
    finally:
        os.close(descriptor)


def _serve(folder):
    with open(f"{folder}/frames", "wb", buffering=0) as frames:
        for data in run(json.loads(_read(f"{folder}/request"))):
            frames.write(data)


def main(words):
    if words[-2].endswith(".Driver"):
        _serve(words[-1])
    elif words[-3].endswith(".WarmDriver"):
        with open(os.open(f"{words[-2]}/inbox", os.O_RDWR)) as inbox:
            for line in inbox:
                _serve(line.rstrip("\n"))
    elif not any(word.endswith(".CompilerDemo") for word in words):
        sys.exit("the stand-in is only a driver")


if __name__ == "__main__":
    main(sys.argv)
