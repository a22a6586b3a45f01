"""Stores the database of a fresh demo, and some facts about it: `make release-data`."""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from controlplane.demo.company import Company
from tests.deployment.shell import KEY, ROOT, follow
from tests.stack.conftest import Run, home_with_tools
from tests.support import until


def record(scratch, folder):
    home = home_with_tools(scratch / "home")
    # With a file of heads, the database would hold a path of the machine that made it.
    settings = {"TOWPATH_SECRET_KEY": KEY, "TOWPATH_AUDIT_HEADS": "log"}
    demo = Run(["demo"], home, scratch / "output", settings)
    try:
        company = Company(**demo.ready().demo_json)
        admin, on_call = company.client("admin"), company.client("on-call")

        def failed(consumer):
            return until(lambda: admin.get("dead-letters/", consumer=consumer)["results"], 45)

        letters = [*failed("settlement")[:3], *failed("invoice-writer")[:3]]
        asked = {"consumer": "invoice-writer", "filter": {}, "reason": "The tax table is fixed"}
        replay = on_call.post("replays/", **asked)
        company.client("reviewer").post(f"approvals/{replay['approval']['id']}/approve/")
        until(lambda: admin.get(f"replays/{replay['id']}/")["sent"])
        deadline = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        pause = {"reason": "Stock-taking", "resume_plan": "When it is done", "deadline": deadline}
        on_call.post("pauses/", consumer="best-sellers", **pause)
        facts = {
            "consumers": sorted(consumer["name"] for consumer in admin.each("consumers/")),
            "values": {
                letter["id"]: admin.get(f"dead-letters/{letter['id']}/")["content"]["value"]
                for letter in letters
            },
        }
        folder.mkdir(parents=True, exist_ok=True)
        follow("backups.md", "Back up", json.loads((home / "environment.json").read_text()), folder)
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    finally:
        demo.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), ROOT / "tests/deployment/releases" / version("towpath-server"))
