"""Hands a job's files to a standalone worker over HTTP, where they share no file system.

Each file has an unguessable URL, and the server lives only until the driver has started.
"""

import secrets
import shutil
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path


class FileServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, master: tuple[str, int], public_host: str | None) -> None:
        """Listens only on the address from which this machine reaches `master`."""
        self.address_family, _, _, _, target = socket.getaddrinfo(*master, type=socket.SOCK_DGRAM)[
            0
        ]
        with socket.socket(self.address_family, socket.SOCK_DGRAM) as route:
            route.connect(target)
            host = route.getsockname()[0]
        super().__init__((host, 0), _Handler)
        self.files: dict[str, Path] = {}
        host = public_host or host
        self._origin = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def offer(self, file: Path, name: str) -> str:
        path = f"/{secrets.token_hex(16)}/{name}"
        self.files[path] = file
        return self._origin + path

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A worker that hangs up reports that itself; our stderr is the user's."""


class _Handler(BaseHTTPRequestHandler):
    server: FileServer
    timeout = 120

    def do_GET(self) -> None:
        file = self.server.files.get(self.path)
        if file is None:
            self.send_error(404)
            return
        with file.open("rb") as content:
            self.send_response(200)
            self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            shutil.copyfileobj(content, self.wfile)

    def log_message(self, format: str, *args: object) -> None:
        pass
