"""Loads a page in headless Chromium, and gives back the document that the browser built."""

import os
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_VOID = {"meta", "link", "img", "br", "hr", "input"}


def load(page: Path) -> Element:
    """The page's <html> element after scripts, if any, have run. Query it with `findall`."""
    parser = _Tree()
    parser.feed(_chromium(page, "--dump-dom"))
    return parser.builder.close()


def text(element: Element) -> str:
    return "".join(element.itertext())


def screenshot(page: Path, picture: Path, width: int = 1100, height: int = 1800) -> None:
    _chromium(page, f"--screenshot={picture}", f"--window-size={width},{height}")


def _chromium(page: Path, *arguments: str) -> str:
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    assert program, "no Chromium on PATH; on Debian: apt-get install chromium"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *_FLAGS, *as_root, f"--user-data-dir={profile}", *arguments]
        done = subprocess.run([*command, page.resolve().as_uri()], capture_output=True, timeout=180)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode()


class _Tree(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in _VOID:
            self.builder.end(tag)

    def handle_endtag(self, tag: str) -> None:
        self.builder.end(tag)

    def handle_data(self, data: str) -> None:
        self.builder.data(data)
