import pytest

from tests.support.secured import Authority
from towpath.errors import SetupError
from towpath.runtime.environment import Environment

SCRAM = {
    "KAFKA_BOOTSTRAP_SERVERS": "kafka.invalid:9093",
    "KAFKA_SECURITY_PROTOCOL": "sasl_ssl",
    "KAFKA_SASL_MECHANISM": "scram-sha-512",
    "KAFKA_SASL_USERNAME": "invoices",
}


def test_values_come_from_files_as_editors_save_them(tmp_path):
    pem = Authority().pem
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    (tmp_path / "ca").write_text(f"# Société\n{pem}", newline="\r\n")
    files = {
        "KAFKA_SASL_PASSWORD_FILE": str(tmp_path / "password"),
        "KAFKA_SSL_CA_LOCATION": str(tmp_path / "ca"),
    }
    assert Environment.read(SCRAM | files | {"KAFKA_ENABLE_AUTO_COMMIT": "true"}).kafka == {
        "bootstrap.servers": "kafka.invalid:9093",
        "security.protocol": "SASL_SSL",
        "ssl.ca.pem": f"# Société\n{pem}".strip(),
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "invoices",
        "sasl.password": "hunter2",
    }


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({}, "KAFKA_SASL_PASSWORD: SCRAM-SHA-512 needs it"),
        ({"KAFKA_SASL_PASSWORD_FILE": "hunter2"}, "KAFKA_SASL_PASSWORD_FILE names cannot be read"),
        ({"KAFKA_SASL_PASSWORD": "hunter2", "KAFKA_SASL_PASSWORD_FILE": "x"}, "Set only one"),
        ({"KAFKA_SASL_PASSWORD": "hunter2", "KAFKA_SECURITY_PROTOCOL": ""}, "would be ignored"),
        ({"KAFKA_SASL_MECHANISM": "GSSAPI"}, "Choose one of"),
    ],
)
def test_a_mistake_names_its_variable_and_no_value(more, said):
    with pytest.raises(SetupError, match=said) as refusal:
        Environment.read(SCRAM | more)
    assert "hunter2" not in str(refusal.value)
