"""Typed views of the JSON columns of `DispatchDecision`. Field names equal the stored keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from conversations.models import SubjectKind
from conversations.references import Ref


@dataclass(frozen=True)
class CandidateScore:
    """An element of `candidates`: a work order that was compared with the message."""

    number: int
    score: float
    passed_over: str | None  # A `RejectionReason` value, or None for the selected work order.

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["number"], data["score"], data["passed_over"])


@dataclass(frozen=True)
class LadderEntry:
    """An element of `ladder`: whether a rung ran, and its duration in milliseconds."""

    rung: str  # A `Rung` value.
    ran: bool
    ms: float
    note: str

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["rung"], data["ran"], data["ms"], data.get("note", ""))


@dataclass(frozen=True)
class ContextChange:
    """The `context` column: the conversation's active context before and after the turn."""

    before: Ref | None
    after: Ref | None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(_parse_reference(data.get("before")), _parse_reference(data.get("after")))


def _parse_reference(pair: tuple[str, int] | None) -> Ref | None:
    return Ref(SubjectKind(pair[0]), pair[1]) if pair else None
