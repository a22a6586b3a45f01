"""A stand-in for a Schema Registry: the part of its HTTP API that serializers and readers use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient

NO_PATH = 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class SchemaRegistry:
    def __init__(self, tls=None):
        self.schemas = []
        self.subjects = {}
        self.requests = []
        """The path of each GET."""
        self.failure = None
        """A status and a body to answer everything with, or "drop", or "hang"."""
        self.credentials = None
        self.has_guids = True
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def add(self, schema, kind="AVRO", subject="any", references=()):
        """Registers a schema, and gives the prefix of the records that it writes."""
        body = {"schema": json.dumps(schema), "schemaType": kind, "references": list(references)}
        return b"\0" + self._register(subject, body)["id"].to_bytes(4)

    def answer(self, method, path, query, body):
        match method, [unquote(part) for part in path.strip("/").split("/")]:
            case "POST", ["subjects", subject, "versions"]:
                return 200, self._register(subject, body)
            case "POST", ["subjects", subject]:
                versions = self.subjects.get(subject, [])
                found = [v for v in versions if v["schema"] == body["schema"]]
                return (200, found[0]) if found else _absent(40403, "Schema")
            case "GET", ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case "GET", ["schemas", "ids", number] if int(number) < 2**31:
                return _shown([s for s in self.schemas if s["id"] == int(number)], query)
            case "GET", ["schemas", "guids", guid] if self.has_guids:
                return _shown([s for s in self.schemas if s["guid"] == guid], query)
            case "GET", ["subjects", subject, "versions", version]:
                if subject not in self.subjects:
                    return _absent(40401, "Subject")
                found = [v for v in self.subjects[subject] if v["version"] == int(version)]
                return _shown(found, query) if found else _absent(40402, "Version")
        return NO_PATH

    def _register(self, subject, body):
        content = {"schema": body["schema"], "references": body.get("references") or []}
        if body.get("schemaType", "AVRO") != "AVRO":
            content["schemaType"] = body["schemaType"]
        schema = next((s for s in self.schemas if content.items() <= s.items()), None)
        if schema is None:
            schema = content | {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4())}
            self.schemas.append(schema)
        versions = self.subjects.setdefault(subject, [])
        if not any(version["id"] == schema["id"] for version in versions):
            versions.append(schema | {"subject": subject, "version": len(versions) + 1})
        return next(version for version in versions if version["id"] == schema["id"])


def _absent(code, what):
    return 404, {"error_code": code, "message": f"{what} not found"}


def _shown(found, query):
    if not found:
        return _absent(40403, "Schema")
    if found[0].get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
        return 200, found[0] | {"schema": 'syntax = "proto3"; // The source form.'}
    return 200, found[0]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.registry.requests.append(urlsplit(self.path).path)
        self._respond(None)

    def do_POST(self):
        self._respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _respond(self, body):
        registry, url = self.server.registry, urlsplit(self.path)
        failure = registry.failure
        if failure == "hang":
            registry.closed.wait()
        if failure in ("drop", "hang"):
            return
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if registry.credentials not in (None, given.decode()):
            failure = 401, {"error_code": 401, "message": "Unauthorized"}
        status, answer = failure or registry.answer(
            self.command, url.path, parse_qs(url.query), body
        )
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
