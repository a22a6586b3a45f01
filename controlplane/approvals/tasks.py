import logging

from django.utils import timezone

from controlplane.approvals import services
from controlplane.approvals.models import Approval
from controlplane.celery import app

logger = logging.getLogger(__name__)


@app.task
def expire() -> None:
    """Closes overdue requests. One that cannot be closed does not hold up the others."""
    overdue = Approval.objects.filter(state=Approval.State.PENDING, expires_at__lte=timezone.now())
    for approval in overdue.order_by("expires_at"):
        try:
            services.expire(approval)
        except Exception:
            logger.exception("Cannot expire approval %d", approval.pk)
