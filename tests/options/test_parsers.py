"""The small parsers: values, Java options, frames and secrets."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlsubmit.errors import REDACTED, UsageError
from mlsubmit.host import javaopts
from mlsubmit.jvm.protocol import Decoder
from mlsubmit.options.redaction import Scrubber, Secrets
from mlsubmit.options.values import Bare, format_size, parse_argument, seconds, size_bytes


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        ("4096", "4g"),
        ("512mb", "512m"),
        ("1.5g", "1536m"),
        ("8G", "8g"),
        ("2 GiB", "2g"),
        ("1t", "1024g"),
    ],
)
def test_memory_sizes(typed, normal):
    assert format_size(size_bytes(typed)) == normal


@pytest.mark.parametrize(
    ("typed", "value"),
    [("90", 90), ("90s", 90), ("10m", 600), ("2h", 7200), ("1h30m", 5400), ("250ms", 0.25)],
)
def test_durations(typed, value):
    assert seconds(typed) == value


@given(st.text() | st.from_regex(r"[0-9.]{1,400} ?[a-z]{0,3}", fullmatch=True))
def test_sizes_and_durations_are_read_or_refused(text):
    for parse in (size_bytes, seconds):
        try:
            assert 0 <= parse(text) < float("inf")
        except UsageError as error:
            assert repr(text) in error.message


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *((text, "int") for text in ("0", "-3", "9223372036854775807")),
        *((text, "double") for text in ("1.10", "1e-5", ".5", "-2.", "1E3")),
        *((text, "boolean") for text in ("TRUE", "FALSE")),
        *((text, "string") for text in ("007", "1d", "1e999", "9223372036854775808", "true", "٣")),
    ],
)
def test_what_counts_as_a_plain_number(text, kind):
    assert parse_argument(Bare(text)) == (kind, text)
    assert parse_argument(text) == ("string", text)


@given(st.lists(st.text()))
def test_java_options_survive_joining(options):
    assert javaopts.split(javaopts.join(options)) == options


def in_pieces(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


_PAYLOADS = st.binary() | st.just(b"\x1emlsubmit outcome 2\n{}")


@given(
    st.lists(st.tuples(st.sampled_from(["out", "outcome", "log"]), _PAYLOADS)),
    st.lists(st.integers(0)),
)
def test_frames_are_decoded_however_they_are_cut(frames, cuts):
    frames = [
        (kind, data.replace(b"mlsubmit", b"") + b"\n" if kind == "log" else data)
        for kind, data in frames
    ]
    stream = b"".join(
        data if kind == "log" else b"\x1emlsubmit %s %d\n%s" % (kind.encode(), len(data), data)
        for kind, data in frames
    )
    decoder = Decoder()
    decoded = [piece for chunk in in_pieces(stream, cuts) for piece in decoder.feed(chunk)]
    for kind in ("out", "log"):
        assert b"".join(d for k, d in decoded if k == kind) == b"".join(
            d for k, d in frames if k == kind
        )
    assert [each for each in decoded if each[0] == "outcome"] == [
        f for f in frames if f[0] == "outcome"
    ]


@given(
    st.lists(st.sampled_from(["hunter2", "hunt", "er2", " ", "abab", "ab"])),
    st.lists(st.integers(0)),
)
def test_a_secret_is_scrubbed_however_the_stream_is_cut(parts, cuts):
    text, scrubber = "".join(parts), Scrubber(["hunter2", "abab"])
    streamed = b"".join(map(scrubber.feed, in_pieces(text.encode(), cuts))) + scrubber.finish()
    assert streamed.decode() == text.replace("hunter2", REDACTED).replace("abab", REDACTED)


@pytest.mark.parametrize(
    ("key", "value", "is_secret"),
    [
        ("spark.hadoop.fs.s3a.access.key", "x", True),
        ("AWS_ACCESS_KEY_ID", "x", True),
        ("url", "jdbc:postgresql://db/x?password=x", True),
        ("pw", "from-the-environment", True),
        ("X", "/data/tokens.csv", False),
        ("X", "hdfs://namenode:8020/secret-santa/x", False),
        ("k", "3", False),
    ],
)
def test_what_is_secret(key, value, is_secret):
    assert Secrets({"from-the-environment": "${env:DB_PASSWORD}"}).hides(key, value) == is_secret
