"""Damages a sound sample in the ways that editors, transfers and other programs do."""

import json
import os
import random

# For a longer search, set MLSUBMIT_FUZZ_ROUNDS.
ROUNDS = int(os.environ.get("MLSUBMIT_FUZZ_ROUNDS", "60"))

_PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#$%&'()*,-./:;<=>?[\\]{|}~019eE\x1e\x7f\x80\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\x80", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff"),
    *(text.encode() for text in ("é", "٣", "²", "\u2028", "😀", "\\ud800", "\\0", "\\u", "${")),
    *(b"-1", b"0", b"1e999", b"NaN", b"null", b"true", b"[]", b"{}", b'""', b"file://[", b"%00"),
    *(b"9" * 12, b"9" * 30, b"9" * 5000, b"x" * 5000, b"[" * 3000, b"(" * 300),
]
_VALUES = [None, True, -1, 0, 2**40, 10**30, 1.5, float("nan"), float("inf"), "", "x", "\ud800"]
_VALUES += [[], [None], [[]], ["x"], {}, {"x": None}]


def mutants(sample):
    """Seeded by the sample, so that a failure comes back."""
    chance = random.Random(sample)
    is_one_object = sample.startswith(b"{") and b"}\n[" not in sample
    ways = (_damaged_text, _damaged_json, _damaged_json) if is_one_object else (_damaged_text,)
    for _ in range(ROUNDS):
        yield chance.choice(ways)(sample, chance)


def _damaged_text(sample, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(sample))
        end = min(start + chance.choice((0, 0, 1, 1, 2, 4, 12, len(sample))), len(sample))
        elsewhere = chance.randint(0, len(sample))
        piece = chance.choice((b"", sample[elsewhere:][:20], *chance.sample(_PIECES, 4)))
        sample = sample[:start] + piece + sample[end:]
    return sample


def _damaged_json(sample, chance):
    root = json.loads(sample)
    parent, key = chance.choice(list(_places(root)))
    if chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = chance.choice(_VALUES)
    return json.dumps(root).encode()


def _places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from _places(node[key])
