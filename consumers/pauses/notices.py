from consumers.pauses.effect import Effect, effect_of
from consumers.pauses.models import Pause
from consumers.registry.models import Consumer


def notices_of(consumer: Consumer) -> list[tuple[Pause, Effect]]:
    """The pauses that hold, or may: one that has ended stays until instances have let go."""
    unsettled = Pause.objects.filter(consumer=consumer, resumed_at=None)
    notices = []
    for pause in unsettled.select_related("owner", "ended_by").order_by("deadline"):
        pause.consumer = consumer
        if (effect := effect_of(pause)).state != "ended":
            notices.append((pause, effect))
    return notices
