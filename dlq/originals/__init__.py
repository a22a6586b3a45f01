"""The record that failed, from its source topic: a dead letter is often not a faithful copy."""

from dlq.originals.comparing import Difference as Difference
from dlq.originals.comparing import differences as differences
from dlq.originals.standing import explain_source as explain_source
from dlq.originals.standing import first_source as first_source
from dlq.originals.standing import source_topics as source_topics
from dlq.originals.standing import unfit as unfit
