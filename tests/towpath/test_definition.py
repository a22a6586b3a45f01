import json
from pathlib import Path

from towpath.definition import PROFILES, Definition


def test_what_was_approved_is_what_runs_so_no_default_changes():
    """The control record and exported files leave defaults out. A new key may be added here."""
    pinned = json.loads(Path(__file__).with_name("defaults.json").read_text())
    definition = Definition.model_validate({"name": "c", "topic": "t", "groupId": "g"})
    assert {"definition": definition.as_data(), "profiles": PROFILES} == pinned
