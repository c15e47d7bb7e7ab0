"""Which values are secret, and how they are kept out of all that we print or store."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mlsubmit.errors import REDACTED, URL_PASSWORD, url_passwords, without_passwords
from mlsubmit.options.spec import OPTIONS, JobSpec
from mlsubmit.options.values import PLAIN_NUMBER, Argument

IN_MEMORY = "(in memory)"
# The patterns are Java's too. These words make a name secret, and also a value that holds them.
_WORDS = (
    r"secret|passw(?:or)?d|passphrase|pwd|token(?!i[sz])|credential(?!s?.?provider)"
    r"|(?:access|account|api|private)[._-]?key"
)
# These count in names only: those that programs commonly use, and the rest of Hadoop's own list.
_NAMES = (
    r"(?:encryption|session|signing|master)[._-]?key(?![a-z])|(?<![a-z])pass(?![a-z])"
    r"|authorization$|azure\.sas|sas[._-]?(?:key|url)|^(?:x-amz-)?sig(?:nature)?$"
    r"|s3a\.encryption\.algorithm|fs\.(?:azure|adl)\.oauth2|fs\.gs\.(?:encryption|proxy|auth)\."
    r"|sensitive-config-keys"
)
_BEARER = r"\bBearer +([\w.~+/=-]{8,})"
_SECRET = re.compile(_WORDS, re.IGNORECASE)
_SECRET_NAME = re.compile(f"{_WORDS}|{_NAMES}", re.IGNORECASE)
_PLAIN_PATH = r"(?:[a-z0-9]+:)?[^\s=:@?/]*/[^=@?]*|[\w.-]+\.(?:csv|tsv|txt|npy|mtx|gz)"
# Blanking out every "1" because of password=1 would only ruin the log.
_SHORTEST_SCRUBBED = 4


class Secrets(NamedTuple):
    """Tells which of a job's values are secret.

    `templates` maps text to the ${env:...} that gave it: DB_PASSWORD's value is secret too.
    """

    templates: Mapping[str, str]

    def hides(self, key: str, value: str) -> bool:
        """Whether a value is secret. A path such as data/tokens.csv is not, for all its
        spelling."""
        if _names_secret(key, value) or _names_secret(self.templates.get(value, ""), value):
            return True
        if url_passwords(value) or any(_embedded(value)):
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
            found += url_passwords(text)
        return found

    def spark_pattern(self, spec: JobSpec) -> str:
        """For spark.redaction.regex, which Spark tries on each key and on each value."""
        keys = [
            key for key, value in (*spec.conf.items(), *spec.env.items()) if self.hides(key, value)
        ]
        plain = (rf"\Q{key}\E$" for key in keys if "\\" not in key)
        return f"(?i:{'|'.join((_WORDS, _NAMES, _BEARER, URL_PASSWORD, '[?&]sig=', *plain))})"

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


def _names_secret(name: str, value: str) -> bool:
    if name in ("PWD", "OLDPWD") or not _SECRET_NAME.search(name):
        return False
    # max_tokens=1000 counts tokens and pass=2 passes; api_token=1000 is a secret.
    if len(value) < 10 and re.fullmatch(f"{PLAIN_NUMBER}|TRUE|FALSE", value):
        name = re.sub(r"(?i)token(?=[\w.])", "", name)
    if len(value) < _SHORTEST_SCRUBBED or value.lower() in ("true", "false"):
        return bool(_SECRET.search(name))
    return bool(_SECRET_NAME.search(name))


def _embedded(value: str) -> Iterator[str]:
    """The secret part of a value such as `-Ddb.password=x`, `...?sig=x` or `Bearer x`."""
    for key, part in re.findall(r"(?<![\w.-])([\w.-]+)=(?=([^\s&;]{1,4000}))", value):
        if _names_secret(key, part):
            yield part.strip("\"'")
    yield from re.findall(_BEARER, value)


def searched(secrets: Iterable[str]) -> list[str]:
    """The secrets that are looked for in text, the longest first."""
    long_enough = {secret for secret in secrets if len(secret) >= _SHORTEST_SCRUBBED}
    return sorted(long_enough, key=lambda secret: (-len(secret), secret))


class Scrubber:
    """Replaces secrets in text, and in a byte stream whose chunks may cut one in two."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._numbered = [secret.encode() for secret in searched(secrets)]
        self._secrets = sorted(self._numbered, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._held = b""

    def text(self, text: str) -> str:
        return self._replace(text.encode(errors="replace")).decode(errors="replace")

    def restored(self, printed: bytes) -> bytes:
        """Undoes what Secrets.java does to a remote driver's prints, if the secrets are known."""

        def secret(found: re.Match[bytes]) -> bytes:
            number = int(found[1])
            return self._numbered[number] if number < len(self._numbered) else REDACTED.encode()

        marked = re.escape(REDACTED.encode()) + rb"\x1f(\d{1,9})\x1f"
        return re.sub(marked, secret, printed) if b"\x1f" in printed else printed

    def rewrite(self, path: Path) -> None:
        content = path.read_bytes()
        if (clean := self._replace(content)) != content:
            path.write_bytes(clean)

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
