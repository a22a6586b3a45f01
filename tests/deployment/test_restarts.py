"""Towpath's processes outlive the servers under them, and pick up again."""

import json
import time
from contextlib import closing

import psycopg
import redis

from controlplane.stack.processes import Launcher
from controlplane.stack.product import direct_session
from tests.deployment.mailer import Mailer, start_product
from tests.support import until


def test_every_process_works_on_after_postgresql_valkey_and_kafka_restart(
    own_kafka, own_postgres, own_valkey, tmp_path
):
    database = own_postgres.create_database()
    with closing(Launcher(tmp_path)) as launcher, direct_session() as http:
        product = start_product(launcher, tmp_path, database, own_valkey.url)
        mailer = Mailer(product, own_kafka)
        pids = {part: process.pid for part, process in product.processes.items()}

        def probe(path):
            return http.get(product.url + path, timeout=30).status_code

        def has_noticed(part):
            return '"level":"ERROR"' in product.processes[part].log.read_text()

        def all_do_their_jobs(payload):
            since = time.time()
            until(lambda: probe("/readyz") == 200)
            # The watcher stores it, web takes the request, and the worker sends it.
            mailer.send(mailer.ask_replay(mailer.fail(payload)))
            assert mailer.replayed().count(payload.encode()) == 1
            # No message announces this job: only a sweep by beat can find it.
            with psycopg.connect(database, autocommit=True) as db:
                [job] = db.execute(
                    "update jobs_job set finished_at = null, due_at = now() where id = "
                    "(select min(id) from jobs_job where kind = 'publish') returning id"
                ).fetchone()
                is_done = "select finished_at from jobs_job where id = %s"
                until(lambda: db.execute(is_done, [job]).fetchone()[0], 90)
            for part, process in product.processes.items():
                assert process.running, process.failure()
                assert process.pid == pids[part]
            files = [tmp_path / f"{part}.alive" for part in ("worker", "beat", "watcher")]
            until(lambda: all(file.stat().st_mtime > since for file in files))

        own_valkey.kill()
        assert probe("/readyz") == 200
        assert mailer.owner.get(f"consumers/{mailer.name}/")["name"] == mailer.name
        until(lambda: has_noticed("beat"))
        own_valkey.start()
        all_do_their_jobs('{"secret-after": "valkey"}')
        with redis.Redis.from_url(own_valkey.url) as valkey:
            until(lambda: mailer.owner.get("consumers/") and valkey.keys("LIMITS*"))

        own_postgres.kill()
        assert (probe("/healthz"), probe("/readyz")) == (200, 503)
        until(lambda: has_noticed("worker") and has_noticed("watcher"))
        own_postgres.start()
        all_do_their_jobs('{"secret-after": "postgresql"}')

        own_kafka.kill()
        assert probe("/readyz") == 200
        own_kafka.start()
        all_do_their_jobs('{"secret-after": "kafka"}')

        assert '"request_id"' in product.processes["web"].log.read_text()
        secrets = (own_postgres.folder / "password", own_valkey.folder / "password")
        for process in product.processes.values():
            log = process.log.read_text()
            assert all(json.loads(line)["message"] for line in log.split("\n")[:-1])
            for private in ("secret-after", *(file.read_text() for file in secrets)):
                assert private not in log
