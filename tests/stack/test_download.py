import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from controlplane.stack import download
from controlplane.stack.errors import StackError
from controlplane.stack.tools import COMPLETE


def test_a_jar_is_kept_only_if_it_matches_its_pin(tmp_path):
    jar, folder = tmp_path / "broker.jar", tmp_path / "jars"
    folder.mkdir()
    pin = hashlib.sha256(b"as released").hexdigest()

    jar.write_bytes(b"altered")
    with pytest.raises(StackError, match=r"broker\.jar does not match its pinned SHA-256"):
        download.keep_jar(jar, pin, folder)
    assert not list(folder.iterdir())

    jar.write_bytes(b"as released")
    download.keep_jar(jar, pin, folder)
    assert (folder / "broker.jar").read_bytes() == b"as released"


def test_a_download_that_was_cut_off_starts_afresh_and_only_once(tmp_path, monkeypatch):
    folder, attempts = tmp_path / "tool", []

    def source(pins, folder, cache):
        attempts.append(pins)
        (folder / f"attempt-{len(attempts)}").touch()
        if len(attempts) == 1:
            raise ConnectionError

    monkeypatch.setattr(download, "from_maven", source)
    with pytest.raises(ConnectionError):
        download.download("maven", folder, [])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: download.download("maven", folder, []), range(4)))

    assert {file.name for file in folder.iterdir()} == {"attempt-2", COMPLETE}
