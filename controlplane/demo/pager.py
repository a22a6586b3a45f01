"""The shop's pager: a webhook on loopback, which writes what it is sent to a file."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

from controlplane.demo.company import TEAMS, Company
from controlplane.stack.ports import LOOPBACK
from controlplane.stack.product import ADMIN

NAME = "demo-pager"


def start_pager(company: Company, file: Path) -> None:
    class Pager(BaseHTTPRequestHandler):
        timeout = 5

        def do_POST(self) -> None:
            page = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with file.open("a") as pages:
                pages.write(f"{page['title']}\n{page['message']}\n\n")
            self.send_response(204)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            """The demo's terminal is for the tour."""

    file.write_text("")
    server = HTTPServer((LOOPBACK, 0), Pager)
    Thread(target=server.serve_forever, daemon=True).start()
    admin, url = company.client(ADMIN), f"http://{LOOPBACK}:{server.server_port}/"
    for channel in list(admin.each("channels/")):
        if channel["name"] == NAME:  # It points at the last start's port.
            admin.delete(f"channels/{channel['id']}/")
    for team in TEAMS:
        admin.post("channels/", name=NAME, team=team, url=url, allow_private=True)
