import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SERVER = tomllib.loads((ROOT / "pyproject.toml").read_text())
SDK = tomllib.loads((ROOT / "sdk" / "pyproject.toml").read_text())


def test_the_server_holds_the_same_sdk():
    assert SDK["project"]["version"] == SERVER["project"]["version"]
    assert set(SDK["project"]["dependencies"]) <= set(SERVER["project"]["dependencies"])


def test_the_lock_file_pins_every_requirement():
    pins = map(Requirement, (ROOT / "requirements.lock").read_text().splitlines())
    locked = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}

    for text in (*SERVER["project"]["dependencies"], *SERVER["dependency-groups"]["dev"]):
        wanted = Requirement(text)
        version = locked.get(wanted.name.replace(".", "-").lower())
        assert version, f"{text} is not locked: run `make lock`"
        assert version in wanted.specifier, f"{text} is locked at {version}: run `make lock`"
