"""What the groups of a queue's methods share."""

from ..runtime.info import Queryable
from .commands import QueueState


class QueueBase(Queryable):
    _lane: QueueState
