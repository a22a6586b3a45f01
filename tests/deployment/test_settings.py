import os
import re
import runpy

import pytest

from controlplane.environment import BadSetting
from tests.deployment.shell import KEY, ROOT, settings_for, shell
from tests.stack.conftest import SETTINGS

REQUIRED = settings_for("postgresql://towpath:hunter2@127.0.0.1:1/towpath")


@pytest.fixture
def load(monkeypatch):
    for name in [name for name in os.environ if name.startswith(SETTINGS)]:
        monkeypatch.delenv(name)

    def load(**settings):
        for name, value in (REQUIRED | settings).items():
            monkeypatch.setenv(name, str(value))
        return runpy.run_path(str(ROOT / "controlplane/settings.py"))

    return load


def test_the_reference_lists_exactly_the_settings_that_are_read(load):
    page = (ROOT / "docs/settings.md").read_text().partition("## Read only by the command")[0]
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", page, re.MULTILINE)) == load()["env"].names
    assert "environ" not in re.findall(r"\w+", (ROOT / "controlplane/settings.py").read_text())


@pytest.mark.parametrize("saved", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n\r\n"])
def test_a_secret_file_is_read_as_people_save_it(load, tmp_path, saved):
    (key := tmp_path / "key").write_bytes(saved.format(KEY).encode())
    (password := tmp_path / "password").write_bytes(saved.format("$p@ss/w#rd%41").encode())

    read = load(TOWPATH_SECRET_KEY="", TOWPATH_SECRET_KEY_FILE=key, DATABASE_PASSWORD_FILE=password)

    assert read["SECRET_KEY"] == KEY
    assert read["DATABASES"]["default"]["PASSWORD"] == "$p@ss/w#rd%41"


@pytest.mark.parametrize(
    ("content", "why"), [(None, "No such file"), (b"\n", "empty"), (KEY.encode("utf-16"), "UTF-8")]
)
def test_a_file_that_cannot_be_used_is_named(load, tmp_path, content, why):
    if content:
        (tmp_path / "key").write_bytes(content)
    with pytest.raises(BadSetting, match=f"TOWPATH_SECRET_KEY_FILE.*{why}"):
        load(TOWPATH_SECRET_KEY="", TOWPATH_SECRET_KEY_FILE=tmp_path / "key")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOWPATH_SECRET_KEY", "hunter2"),
        ("TOWPATH_SECRET_KEY", "hunter2" * 10),
        ("TOWPATH_SECRET_KEY_FILE", "/hunter2"),
        ("TOWPATH_ENCRYPTION_KEYS", "hunter2"),
        ("TOWPATH_URL", "towpath.example"),
        ("TOWPATH_URL", "https://towpath.example/towpath"),
        ("TOWPATH_DEMO", "nope"),
        ("TOWPATH_PROXIES", "-1"),
        ("TOWPATH_RATE_TOKEN", "100/min"),
        ("TOWPATH_LOG_LEVEL", "loud"),
        ("TOWPATH_AUDIT_HEADS", "heads.log"),
        ("DATABASE_URL", "mysql://towpath:hunter2@127.0.0.1/towpath"),
        ("DATABASE_URL", "postgresql://towpath:hunter2#@127.0.0.1/towpath"),
        ("DATABASE_URL", "postgresql://127.0.0.1"),
        ("CELERY_BROKER_URL", "127.0.0.1:6379"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_not_repeated(load, name, value):
    with pytest.raises(BadSetting, match=name) as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_the_url_is_kept_as_a_browser_sends_it(load):
    origins = load(TOWPATH_URL="https://Towpath.example:443/")["CSRF_TRUSTED_ORIGINS"]
    assert origins == ["https://towpath.example"]


@pytest.mark.parametrize("key", ["", "change-me"])
def test_no_process_starts_without_a_strong_key(key, tmp_path):
    settings = REQUIRED | {"TOWPATH_SECRET_KEY": key, "TOWPATH_HOME": str(tmp_path)}
    run = shell("towpath-server web", settings)
    assert run.returncode == 1
    assert re.fullmatch("Error: .*TOWPATH_SECRET_KEY.*\n", run.stderr)


def test_the_deployment_check_is_clean_for_an_https_address():
    settings = REQUIRED | {"TOWPATH_URL": "https://towpath.example"}
    run = shell("towpath-server check --deploy --fail-level WARNING", settings)
    assert run.returncode == 0, run.stderr
