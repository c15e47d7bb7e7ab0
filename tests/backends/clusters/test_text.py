"""Text that crosses YARN's shell or a log service arrives as it was."""

import base64
import subprocess

from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlsubmit.backends.textstream import TextStream
from mlsubmit.backends.yarn import quote_for_container

PIECES = [
    "{",
    "}",
    "{{",
    "}}",
    "<CPS>",
    "$",
    "$(echo x)",
    "`echo x`",
    "\\",
    '"',
    "'",
    " ",
    "\n",
    "é",
    "!",
    "a",
]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=20, max_size=20)
)
@example(["{{{HOME}}}", " a ", "\\\n", ""])
def test_a_variable_survives_the_container_script(values):
    script = ""
    for value in values:
        # What Spark and then the NodeManager do to it, before bash sees it.
        pasted = (
            quote_for_container(value)
            .strip()
            .replace("<CPS>", ":")
            .replace("{{", "$")
            .replace("}}", "")
        )
        script += f'export V="{pasted}"\nprintf "%s\\0" "$V"\n'
    shown = subprocess.run(["bash"], input=script.encode(), capture_output=True, check=True).stdout
    assert shown.decode().split("\0")[:-1] == values


def lines_of(parts: list[bytes]) -> list[bytes]:
    starts = [sum(map(len, parts[:place])) for place in range(len(parts))]
    return [
        b"mlsubmit-stream %d %s" % (at, base64.b64encode(part))
        for at, part in zip(starts, parts, strict=True)
    ]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.binary(min_size=1, max_size=20), max_size=8), st.integers(0, 40))
def test_repeated_lines_and_other_output_leave_the_stream_whole(parts, offset):
    stream, got = TextStream(), b""
    lines = lines_of(parts)
    for count in range(len(lines) + 1):
        for line in lines[:count]:
            stream.feed(b"WARN \xff something")
            stream.feed(b"an unfinished warning" + line)
        got += stream.take(offset + len(got))
    assert got == b"".join(parts)[offset:]
    assert not stream.has_gap


def test_nothing_after_a_gap_is_given_out():
    stream = TextStream()
    first, _, third = lines_of([b"one", b"two", b"three"])
    stream.feed(first)
    stream.feed(third)
    assert (stream.take(0), stream.has_gap) == (b"one", True)
