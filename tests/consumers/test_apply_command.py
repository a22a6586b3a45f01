"""`towpath apply`, against the real server."""

import pytest
from click.testing import CliRunner

from tests.support import unique
from towpath.cli.apply import apply


@pytest.fixture
def name():
    return unique("applied")


@pytest.fixture
def run(product, name, tmp_path):
    def running(settings="", *options, team=product.team):
        file = tmp_path / "consumers.yaml"
        own = f"{name}: {{mode: observed, topic: orders, groupId: {name}, {settings}}}"
        file.write_text(f"kafkaConsumer:\n  consumers:\n    {own}\n")
        env = {"TOWPATH_URL": product.url, "TOWPATH_TOKEN": product.users["owner"]["token"]}
        arguments = [str(file), "--cluster", product.cluster, "--team", team, *options]
        result = CliRunner().invoke(apply, arguments, env=env)
        return result.exit_code, result.output

    return running


def says(outcome, code, *phrases):
    assert outcome[0] == code, outcome[1]
    for phrase in phrases:
        assert phrase in outcome[1]


def test_it_says_what_became_of_a_file_at_each_step(product, run, name):
    reviewer = product.client("reviewer")

    def decide(how, **body):
        approval = reviewer.get(f"consumers/{name}/")["approval"]
        reviewer.post(f"approvals/{approval['id']}/{how}/", **body)

    says(run("", "--dry-run"), 0, "would be registered")
    says(run(), 0, f"registered; revision 1 waits for approval at {product.url}")
    says(run(), 0, "unchanged; revision 1 waits for approval")
    decide("approve")
    says(run(), 0, "unchanged; revision 1 is in force.")
    says(run("instances: 9"), 0, "proposed; revision 2 waits", "instances: null -> 9")
    says(run(), 0, "revision 1 is in force.", "Revision 2 differs from this file")
    decide("send-back", comment="Too many")
    says(run("instances: 9"), 1, "unchanged; revision 2 was sent back: Too many")
    says(run("autoCommit: true"), 1, "blocking: Auto commit is on")
    product.client("owner").post(f"consumers/{name}/retire/", reason="Done")
    says(run(), 0, "unchanged; it is retired.")


def test_a_refusal_names_the_consumer_and_its_setting(run, name):
    says(run(team="nobody"), 1, f"{name}.owner.team: Name a team")
