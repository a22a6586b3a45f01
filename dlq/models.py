"""The app's tables. Each stands beside the code of its subject."""

from dlq.actions.models import Action as Action
from dlq.actions.models import ActionBatch as ActionBatch
from dlq.blocking.models import BlockingRecord as BlockingRecord
from dlq.groups.models import FailureGroup as FailureGroup
from dlq.groups.models import StateCount as StateCount
from dlq.groups.models import Tally as Tally
from dlq.ingest.models import Keeper as Keeper
from dlq.ingest.models import Loss as Loss
from dlq.ingest.models import PartitionCursor as PartitionCursor
from dlq.letters import DeadLetter as DeadLetter
from dlq.privacy.grants.models import Grant as Grant
from dlq.privacy.models import KnownSchema as KnownSchema
from dlq.replay.models import Replay as Replay
from dlq.replay.models import ReplayItem as ReplayItem
from dlq.replay.repairs.models import Repair as Repair
