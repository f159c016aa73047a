"""A real HTTP server on loopback. `/<n>.jpg` is picture n; tests add their own routes."""

import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tests.support.pictures import jpeg


class Seen(NamedTuple):
    path: str
    at: float
    headers: dict
    target: str
    port: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.seen.append(Seen(path, time.monotonic(), dict(self.headers), self.path, self.client_address[1]))
        route = self.server.routes.get(path, self.server.routes.get("*"))
        with suppress(ConnectionError):
            if callable(route):
                route(self)
            elif route is not None:
                self.reply(200, route)
            elif match := re.fullmatch(r"/(\d+)\.jpg", path):
                self.reply(200, jpeg(int(match[1])))
            else:
                self.reply(404)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class WebServer(ThreadingHTTPServer):
    """A route is a body, or a function of the request. The route `*` takes every other path."""

    request_queue_size, block_on_close = 1024, False

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.routes, self.seen = {}, []
        self.url = f"http://{host}:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass

    @property
    def paths(self):
        return [seen.path for seen in self.seen]
