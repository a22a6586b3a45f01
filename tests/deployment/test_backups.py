from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import pytest

from controlplane.stack.processes import Launcher
from tests.deployment.mailer import Mailer, start_product
from tests.deployment.shell import ROOT, follow, settings_for, shell
from tests.support import until
from towpath.audit.heads import heads_in

RELEASES = ROOT / "tests/deployment/releases"
PAYLOAD = '{"to": "the front desk"}'


def test_a_restore_keeps_the_history_payloads_and_pauses_and_repeats_no_replay(
    kafka, postgres, valkey, tmp_path
):
    with closing(Launcher(tmp_path / "before")) as launcher:
        lost = start_product(launcher, tmp_path, postgres.create_database(), valkey.url_of(2))
        mailer = Mailer(lost, kafka)
        letter = mailer.fail(PAYLOAD)
        replay = mailer.ask_replay(letter)
        heads_at_the_dump = (lost.folder / "audit-heads").read_text()
        follow("backups.md", "Back up", lost.environment, tmp_path)

        mailer.send(replay)
        deadline = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
        pause = {"reason": "Migration", "resume_plan": "Resume after it", "deadline": deadline}
        mailer.owner.post("pauses/", consumer=mailer.name, **pause)
        until(lambda: mailer.control_records()[-1].pauses)
    publish = "from controlplane.audit.publishing import publish_head; publish_head()"
    shell(f"towpath-server shell -c '{publish}' 2>heads.log", lost.environment, tmp_path)
    heads = tmp_path / "heads.log"
    heads.write_text(heads.read_text() + lost.processes["worker"].log.read_text())
    assert list(heads_in([heads.read_text()]))
    paused = mailer.control_records()[-1]

    database = postgres.create_database()
    settings = lost.environment | {"DATABASE_URL": database}
    (lost.folder / "audit-heads").write_text(heads_at_the_dump)
    assert "whole" in follow("backups.md", "Restore", settings, tmp_path)
    against_heads = shell("towpath-server verify_audit --heads heads.log", settings, tmp_path)
    assert "cut off" in against_heads.stderr

    with closing(Launcher(tmp_path / "after")) as launcher:
        mailer.move_to(start_product(launcher, tmp_path, database, valkey.url_of(3)))
        shown = mailer.owner.get(f"dead-letters/{letter['id']}/")["content"]
        assert b64decode(shown["value"]).decode() == PAYLOAD
        until(lambda: mailer.control_records()[-1].version > paused.version, 60)
        [kept] = mailer.control_records()[-1].pauses
        mailer.owner.post(f"pauses/{kept.id}/resume/")

        assert mailer.owner.get(f"replays/{replay['id']}/")["sent"] == 0
        mailer.send(replay)
        assert mailer.replayed() == [PAYLOAD.encode()]


def test_the_present_version_has_released_data():
    assert (RELEASES / version("towpath-server")).is_dir(), "run `make release-data`"


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_released_data_opens_after_an_upgrade(release, postgres):
    settings = settings_for(postgres.create_database())

    assert "whole" in follow("backups.md", "Restore", settings, release)

    read = shell(f"python -m tests.deployment.read_release '{release}'", settings, ROOT)
    assert read.returncode == 0, read.stderr[-4000:]
