"""What a lane declares. Its package may also hold `replies/*.toml` and `examples/{occupants,staff}/INTENT.txt`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from conversations.models import Tier
from dispatch.interpret.slots import Slot
from dispatch.interpret.types import Segment
from dispatch.plan.step import Step, join_text
from dispatch.plan.turn import Turn
from dispatch.reasoners.types import QuestionSummary

STRANGERS = frozenset({Tier.PROSPECT, Tier.CLAIMANT})
OCCUPANTS = STRANGERS | {Tier.RESIDENT}
PERSONNEL = frozenset({Tier.STAFF, Tier.HANDYMAN, Tier.VENDOR})
ALL_TIERS = OCCUPANTS | PERSONNEL

# A handler writes nothing. It returns None to pass the segment to the next handler.
type Handler = Callable[[Turn, Segment], Step | Sequence[Step] | None]


@dataclass(frozen=True)
class IntentRoute:
    intent: str
    tiers: Collection[Tier]
    handler: Handler
    description: str = ""  # For the prompt. Engines are offered an intent only if some route for the tier has one.


@dataclass(frozen=True)
class QuestionRoute:
    """`handler` receives the ANSWER segments while a question of this `kind` is pending."""

    kind: str
    tiers: Collection[Tier]
    handler: Handler
    description: str  # For the prompt: what was asked, and which slots hold the answer.
    timeout: timedelta = timedelta(hours=24)
    on_timeout: Callable[[Turn], Step | None] | None = None  # By default, held messages are handed off.
    is_pending: Callable[[Turn], bool] | None = None  # For a question that other rows imply and that is not stored.
    describe_option: Callable[[Turn, Any], str] | None = None  # For the prompt: the label of a stored option.

    def summarize(self, turn: Turn) -> QuestionSummary:
        stored = turn.get_pending_question(self.kind)
        if stored is None:
            return QuestionSummary(self.kind, self.description)
        labels = [self.describe_option(turn, option) for option in stored.options] if self.describe_option else []
        return QuestionSummary(self.kind, self.description, len(stored.options), join_text(turn.held_segments), labels)


@dataclass(frozen=True)
class Lane:
    tiers: Collection[Tier]  # Whose prompts get `slots` and `prompt_lines`.
    intents: Sequence[IntentRoute]
    questions: Sequence[QuestionRoute] = ()
    slots: Sequence[Slot] = ()
    prompt_lines: Sequence[str] = ()
    timers: Sequence[Callable[[], None]] = ()  # Called by every sweep, so each must be idempotent.
