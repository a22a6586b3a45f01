"""Stand-ins on loopback for what notifications are sent to."""

import json
import socket
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Event, Thread

import pytest

SECRET = "s3cr3t"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        if self.server.status == 200:
            self.server.got.append(json.loads(body or "null"))
        if self.server.status is None:
            while not self.server.closing.wait(0.01):
                self.wfile.write(b"H")
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(b"ok")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Smtp(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                raw = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(message_from_bytes(raw, policy=policy.default))
            self.wfile.write(b"250 ok\r\n")


def serve(server):
    server.got, server.paths, server.status, server.closing = [], [], 200, Event()
    server.port = server.server_address[1]
    server.url = f"http://127.0.0.1:{server.port}/hook/{SECRET}"
    server.handle_error = lambda *_: None
    Thread(target=server.serve_forever, args=(0.01,)).start()
    with server:
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def names(monkeypatch):
    """The only names that resolve, each to the next address of its list. None is looked up."""
    known = {"127.0.0.1": ["127.0.0.1"]}

    def resolve(host, port, *_, **__):
        if host not in known:
            raise socket.gaierror
        address = known[host].pop(0) if known[host][1:] else known[host][0]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port or 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "towpath.test")
    monkeypatch.setenv("no_proxy", "*")
    return known


@pytest.fixture
def hook(names):
    yield from serve(ThreadingHTTPServer(("127.0.0.1", 0), Hook))


@pytest.fixture
def mailbox(names):
    yield from serve(ThreadingTCPServer(("127.0.0.1", 0), Smtp))
