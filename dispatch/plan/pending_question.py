"""The typed form of `Conversation.awaiting`."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from dispatch.interpret.types import Segment


@dataclass(frozen=True)
class PendingQuestion:
    """A question that awaits the sender's answer. The field names are the stored JSON keys."""

    question: str  # The question kind.
    held: tuple[int, ...] = ()  # Ids of the messages that wait for the answer.
    options: tuple[Any, ...] = ()  # Ids or times, in the listed order.
    intent: str = ""  # The test menu's tier. In rows from release 0.1.0, also the intent of the held messages.
    segments: tuple[Segment, ...] = ()  # The interpretation of the held messages.

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> PendingQuestion | None:
        return _ADAPTER.validate_python(stored) if stored else None

    def to_json(self) -> dict[str, Any]:
        return _ADAPTER.dump_python(self, mode="json", exclude_defaults=True)


_ADAPTER = TypeAdapter(PendingQuestion)
