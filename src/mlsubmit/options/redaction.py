"""Which values are secret, and how they are kept out of all that we print or store."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import PLAIN_NUMBER, Argument

REDACTED = "*********(redacted)"
IN_MEMORY = "(in memory)"
# Spark's own pattern, and what Hadoop's connectors and JDBC drivers call their secrets.
_SECRET = re.compile(
    r"secret|passw(?:or)?d|passphrase|pwd|token(?!i[sz])|credential(?!s?.?provider)"
    r"|(?:access|account|api|private)[._-]?key",
    re.IGNORECASE,
)
_URL_PASSWORD = r"(://[^\s/:@]{0,500}:)([^\s/]{1,500})(?=@)"
_PLAIN_PATH = r"(?:[a-z0-9]+:)?[^\s=:@?/]*/[^=@?]*|[\w.-]+\.(?:csv|tsv|txt|npy|mtx|gz)"
# Blanking out every "1" because of password=1 would only ruin the log.
_SHORTEST_SCRUBBED = 4


class Secrets(NamedTuple):
    """`templates` maps text to the ${env:...} that gave it: DB_PASSWORD's value is secret too."""

    templates: Mapping[str, str]

    def hides(self, key: str, value: str) -> bool:
        """A path such as data/tokens.csv is not made secret by its spelling."""
        if _names_secret(key, value) or _names_secret(self.templates.get(value, ""), value):
            return True
        if _url_passwords(value):
            return True
        if not _SECRET.search(value):
            return False
        uncounted = re.sub(r"(?i)token[\w.]{1,40}=[0-9]{1,9}(?!\S)", "", value)
        return bool(_SECRET.search(uncounted)) and not re.fullmatch(_PLAIN_PATH, value)

    def shown(self, key: str, value: str) -> str:
        return REDACTED if self.hides(key, value) else value

    def of(self, spec: JobSpec) -> list[str]:
        """The texts to take out of logs and messages."""
        found = []
        for name, key, text in entries(spec):
            if self._hides_entry(name, key, text):
                found += [text, *_embedded(text)]
            found += _url_passwords(text)
        return found

    def sources(self, spec: JobSpec) -> dict[str, str]:
        """The ${env:NAME} of each secret that came whole from one, so that it can be read again."""
        return {
            key: self.templates[text]
            for name, key, text in entries(spec)
            if key
            and self._hides_entry(name, key, text)
            and re.fullmatch(r"\$\{env:[^}]*\}", self.templates.get(text, ""))
        }

    def options(self, spec: JobSpec) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON without secrets."""
        shown: dict[str, Any] = {}
        for name, value in spec._asdict().items():
            if isinstance(value, Mapping):
                if value:
                    shown[name] = {key: self._json(name, key, item) for key, item in value.items()}
            elif isinstance(value, tuple):
                if value:
                    shown[name] = [self._json(name, key, item) for key, item in _keyed(value)]
            elif value != JobSpec._field_defaults[name]:
                shown[name] = self._json(name, "", value)
        return shown

    def _json(self, name: str, key: str, value: object) -> object:
        if name == "inputs" and not isinstance(value, str):
            return IN_MEMORY
        text = value.text if isinstance(value, Argument) else value
        if isinstance(text, str) and self._hides_entry(name, key, text):
            return REDACTED
        plain = value.to_json() if isinstance(value, Argument) else value
        return without_passwords(plain) if isinstance(plain, str) else plain

    def _hides_entry(self, name: str, key: str, text: str) -> bool:
        secret = OPTIONS[name].secret
        return secret == "always" or (secret == "maybe" and self.hides(key, text))


def entries(spec: JobSpec) -> Iterator[tuple[str, str, str]]:
    """The option, the key and the text of each value."""
    for name, value in spec._asdict().items():
        for key, item in _keyed(value):
            if isinstance(item, str | Argument):
                yield name, key, item.text if isinstance(item, Argument) else item


def _keyed(value: object) -> Iterable[tuple[str, object]]:
    """In a list of words, a bare flag is the key of the word that follows it."""
    if isinstance(value, Mapping):
        return value.items()
    items = value if isinstance(value, tuple) else (value,)
    flags = [
        item if isinstance(item, str) and re.fullmatch("-[^=]*", item) else "" for item in items
    ]
    return zip(["", *flags], items, strict=False)


def without_passwords(text: str) -> str:
    """Any URL in it keeps all but its password."""
    return re.sub(_URL_PASSWORD, lambda url: url[1] + REDACTED, text) if "@" in text else text


def _url_passwords(text: str) -> list[str]:
    return [password for _, password in re.findall(_URL_PASSWORD, text)] if "@" in text else []


def _names_secret(name: str, value: str) -> bool:
    if name in ("PWD", "OLDPWD") or not _SECRET.search(name):
        return False
    # max_tokens=1000 counts tokens; api_token=1000 is one.
    if len(value) < 10 and re.fullmatch(f"{PLAIN_NUMBER}|TRUE|FALSE", value):
        name = re.sub(r"(?i)token(?=[\w.])", "", name)
    return bool(_SECRET.search(name))


def _embedded(value: str) -> Iterator[str]:
    """The secret part of a value such as `-Ddb.password=x` or `jdbc:...?password=x`."""
    for key, part in re.findall(r"([\w.-]{1,200})=(?=([^\s&;]{1,4000}))", value):
        if _names_secret(key, part):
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
