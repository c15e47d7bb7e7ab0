"""Which values are secret, and how they are kept out of all that we print or store."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mlsubmit.options.spec import JobSpec

REDACTED = "*********(redacted)"
# Spark's own pattern, which it tries on keys and on values.
_SECRET = re.compile(r"secret|password|token|access[._]?key|credential", re.IGNORECASE)
_PLAIN_PATH = r"(?:[a-z0-9]+:)?[^\s=:@?/]*/[^=@?]*|[\w.-]+\.(?:csv|tsv|txt|npy|mtx|gz)"
# Blanking out every "1" because of max_tokens=1 would only ruin the log.
_SHORTEST_SCRUBBED = 4


class Secrets(NamedTuple):
    """`templates` maps text to the ${env:...} that gave it: DB_PASSWORD's value is secret too."""

    templates: Mapping[str, str]

    def hides(self, key: str, value: str) -> bool:
        """A path such as data/tokens.csv is not made secret by its spelling."""
        if _SECRET.search(key) or _SECRET.search(self.templates.get(value, "")):
            return True
        return bool(_SECRET.search(value)) and not re.fullmatch(_PLAIN_PATH, value)

    def shown(self, key: str, value: str) -> str:
        return REDACTED if self.hides(key, value) else value

    def of(self, spec: JobSpec) -> list[str]:
        found = [value for value in (spec.principal, spec.keytab) if value]
        for _, key, value in entries_to_guard(spec):
            if self.hides(key, value):
                found += [value, *_embedded(value)]
        return found


def entries_to_guard(spec: JobSpec) -> Iterator[tuple[str, str, str]]:
    """The option, key and text of each entry that could be a secret."""
    for name in ("conf", "env", "set"):
        yield from ((name, key, text) for key, text in getattr(spec, name).items())
    yield from (("nvargs", key, argument.text) for key, argument in spec.nvargs.items())


def _embedded(value: str) -> Iterator[str]:
    """The secret part of a value such as `-Ddb.password=x` or `jdbc:...?password=x`."""
    for key, part in re.findall(r"([\w.-]{1,200})=([^\s&;]+)", value):
        if _SECRET.search(key):
            yield part.strip("\"'")


class Scrubber:
    """Replaces secrets in text, and in a byte stream whose chunks may cut one in two."""

    def __init__(self, secrets: Iterable[str]) -> None:
        long_enough = {secret.encode() for secret in secrets if len(secret) >= _SHORTEST_SCRUBBED}
        self._secrets = sorted(long_enough, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._held = b""

    def text(self, text: str) -> str:
        return self._replace(text.encode(errors="replace")).decode(errors="replace")

    def feed(self, chunk: bytes) -> bytes:
        """What is safe to pass on. A tail that could begin a secret waits for the next chunk."""
        if not self._secrets:
            return chunk
        data = self._held + chunk
        cut = self._start_of_unfinished(data)
        for match in self._pattern.finditer(data):
            if match.start() < cut < match.end():
                cut = match.start()
        self._held = data[cut:]
        return self._replace(data[:cut])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self._replace(held)

    def _start_of_unfinished(self, data: bytes) -> int:
        for start in range(max(0, len(data) - len(self._secrets[0]) + 1), len(data)):
            if any(secret.startswith(data[start:]) for secret in self._secrets):
                return start
        return len(data)

    def _replace(self, data: bytes) -> bytes:
        return self._pattern.sub(REDACTED.encode(), data) if self._secrets else data
