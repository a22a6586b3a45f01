from contextlib import closing

import pytest

from tests.support.schema_registry import SchemaRegistry


@pytest.fixture
def registry(monkeypatch):
    with closing(SchemaRegistry()) as registry:
        monkeypatch.setenv("SCHEMA_REGISTRY_URL", registry.url)
        yield registry
