"""Temporal payloads: ids, codes and durations. Field names are stored in histories and must not change."""

from dataclasses import dataclass, field

HOUR = 3600.0


@dataclass(frozen=True)
class Timeouts:
    """Inactivity timeouts, in seconds."""

    accept: float = 4 * HOUR  # Until the reminder to an assignee who has not responded.
    finish: float = 72 * HOUR  # Until the reminder to an assignee who has accepted the order.
    after_visit: float = 24 * HOUR  # Replaces `finish` when a visit is booked, and starts at the visit.
    answer: float = 12 * HOUR  # Until the reminder to a resident who has not answered a question.
    escalate: float = 24 * HOUR  # From a reminder until escalation to the PM.
    close: float = 72 * HOUR  # From asking the resident to confirm the fix until closing without an answer.


@dataclass(frozen=True)
class WorkflowInput:
    """The input of one workflow run, which lasts from the order's opening or reopening until it ends."""

    order: int
    number: int
    waits: Timeouts = field(default_factory=Timeouts)
    searchable: bool = False  # The search attributes are enabled and registered.


@dataclass(frozen=True)
class NextAction:
    stage: str
    action: str = ""  # Empty if no automatic action is pending.
    seconds: float = 0  # Until the action is due.


ENDED = "ended"
