"""The app's tables. Each is defined beside the code that it serves."""

from consumers.lag.models import Group, LagSample
from consumers.pauses.models import Pause
from consumers.promotions.models import Promotion
from consumers.registry.models import Claim, Consumer, Revision
from consumers.skips.models import Skip
from consumers.telemetry.models import Activity, Instance
from consumers.timeline import TimelineEvent
from consumers.waivers.models import Waiver

__all__ = [
    "Activity",
    "Claim",
    "Consumer",
    "Group",
    "Instance",
    "LagSample",
    "Pause",
    "Promotion",
    "Revision",
    "Skip",
    "TimelineEvent",
    "Waiver",
]
