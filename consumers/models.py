"""The app's tables. Each is defined beside the code that it serves."""

from consumers.diagnosis.models import Baseline
from consumers.lag.models import Group, LagSample, Rebalance
from consumers.pauses.models import Pause
from consumers.promotions.models import Promotion
from consumers.registry.models import Claim, Consumer, Revision
from consumers.reprocessing.models import Backfill, Reset
from consumers.skips.models import Skip
from consumers.telemetry.models import Activity, Instance, Rollup
from consumers.timeline import TimelineEvent
from consumers.waivers.models import Waiver

__all__ = [
    "Activity",
    "Backfill",
    "Baseline",
    "Claim",
    "Consumer",
    "Group",
    "Instance",
    "LagSample",
    "Pause",
    "Promotion",
    "Rebalance",
    "Reset",
    "Revision",
    "Rollup",
    "Skip",
    "TimelineEvent",
    "Waiver",
]
