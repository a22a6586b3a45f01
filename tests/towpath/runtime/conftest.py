import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
import pytest

from towpath.wire.report import PATH, Report


@pytest.fixture
def control_plane():
    """Keeps the reports that it is sent, and refuses them while `refusing`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            assert (self.path, self.headers["Authorization"]) == (PATH, "Bearer token")
            refusing = server.refusing
            report = msgspec.json.decode(body, type=Report)
            (server.refused if refusing else server.reports).append(report)
            self.send_response(503 if refusing else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reports, server.refused, server.refusing = [], [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
