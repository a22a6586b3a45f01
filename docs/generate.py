"""Writes the parts of the manual that come from the code. Run it as `make docs`."""

import json
import re
from pathlib import Path

from towpath.definition import PROFILES, Definition
from towpath.review.rules import SUBJECTS

MARK = "<!-- What follows is written by `make docs`. -->\n"


def rules():
    for subject, found in SUBJECTS.items():
        yield f"\n## {subject}\n\n| rule | asks | from | otherwise | fix |\n|---|---|---|---|---|"
        for rule in found:
            basis = rule.basis + ", drift" * rule.shows_drift
            yield f"| `{rule.name}` | {rule.question} | {basis} | {rule.risk} | {rule.fix} |"


def keys():
    schema = Definition.model_json_schema()
    top = {key: about for key, about in schema["properties"].items() if "$ref" not in about}
    del top["name"]
    yield from _table("Keys", top)
    for key, about in schema["properties"].items():
        if "$ref" in about:
            yield from _table(
                f"`{key}`", schema["$defs"][about["$ref"].split("/")[-1]]["properties"]
            )
    settings = list(PROFILES["safe-business"])
    yield f"\n## Profiles\n\n| profile | `{'` | `'.join(settings)}` |\n|{'---|' * 5}"
    for name, values in PROFILES.items():
        yield f"| `{name}` | {' | '.join(f'{values[key]:,}' for key in settings)} |"


def _table(title, properties):
    yield f"\n## {title}\n\n| key | default | meaning |\n|---|---|---|"
    for key, about in properties.items():
        default = about.get("default")
        shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
        choices = [c for form in about.get("anyOf", [about]) for c in form.get("enum", ())]
        listed = f" One of `{'`, `'.join(choices)}`." if choices else ""
        meaning = re.sub(r"\s+", " ", about["description"])
        yield f"| `{key}` | {shown} | {meaning}{listed} |"


def pages():
    for name, lines in {"review.md": rules(), "definitions.md": keys()}.items():
        page = Path(__file__).with_name(name)
        yield page, page.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
