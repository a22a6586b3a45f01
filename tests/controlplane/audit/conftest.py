import pytest

from controlplane.accounts import services
from controlplane.audit.models import AuditEvent


@pytest.fixture
def events(world):
    for name in ("one", "two", "three"):
        services.create_team(actor=world.admin, name=name)
    return AuditEvent.objects.order_by("position")


@pytest.fixture
def heads_file(settings, tmp_path):
    settings.TOWPATH_AUDIT_HEADS = [f"file:{tmp_path}/heads.log"]
    return tmp_path / "heads.log"
