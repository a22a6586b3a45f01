"""What a dead letter says about its failure, whichever framework wrote it."""

from dlq.formats.reading import Failure as Failure
from dlq.formats.reading import read_failure as read_failure
