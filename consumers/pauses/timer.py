from django.utils import timezone

from consumers.pauses import services
from consumers.pauses.models import Pause
from controlplane.watcher import Duty


class Timer(Duty):
    """Ends the pauses that were set to resume by themselves. It needs no Kafka."""

    interval = 2

    def step(self) -> None:
        active = Pause.objects.filter(consumer__cluster=self.cluster, ended_at=None)
        for pause in active.filter(resumes_itself=True, deadline__lte=timezone.now()):
            services.lapse(pause)
