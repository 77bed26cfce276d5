"""A plan is a list of steps. Each has a routing to record and an effect to run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conversations.models import HandOff
from conversations.references import Ref
from dispatch.enums import Category, Decider
from dispatch.interpret.confirmation import Action
from dispatch.interpret.types import Candidate, Segment
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.turn import Turn
from dispatch.work.models import WorkOrder

type Effect = Callable[[EffectContext], object]


class StalePlanError(Exception):
    """The state changed between planning and commit. Nothing was written, and the plan must be rebuilt."""


@dataclass
class Routing:
    """The contents of one decision row."""

    domain: Domain
    target: Target
    reason: Reason
    rung: Rung = Rung.WORKFLOW
    confidence: float = 1.0
    chunk: Sequence[str] = ()  # Enum values and lexicon keys only, never the sender's text.
    work_order: int | None = None
    unit_id: int | None = None
    candidates: Sequence[Candidate] = ()
    decided_by: Decider | None = None  # None takes the value from the step's segment.

    def set_work_order(self, order: WorkOrder) -> None:
        self.work_order, self.unit_id = order.number, order.unit_id


@dataclass(frozen=True)
class Guard:
    """Marks a step as subject to the confirmation policy."""

    actions: Collection[Action]
    segment: Segment  # Its confidence is checked. After a yes it is routed again, so it must identify its subject.
    question: str | None = None  # The yes-or-no question's template. If None, low confidence causes a hand-off.
    values: Mapping[str, object] = field(default_factory=dict)  # For that template.
    fallback: Effect | None = None  # Records the message when the action is not taken.
    is_sender_trusted: bool = False  # Waives the check for a verifiable sender.


@dataclass
class Step:
    routing: Routing
    effect: Effect = lambda context: None
    property_id: int | None = None  # A property to lock besides the conversation's own.
    segments: Sequence[Segment] = ()  # The segments that it consumes. The router adds the one that it routed.
    guard: Guard | None = None
    subjects: Sequence[Ref] = ()  # The items whose state it changes. A plan changes each item at most once.
    question: tuple[str, tuple[Any, ...]] | None = None  # The kind and options of the question that it asks.
    is_exclusive: bool = False  # It consumes every segment, and no other step runs.
    extends_question: bool = False  # It adds this message to the pending question's held messages.
    resolves_question: bool = False  # It ends the pending question and takes over the held messages.
    abandons_question: bool = False  # It ends the pending question, whose held messages are treated as on a timeout.


def build_safety_routing(reason: Reason, decided_by: Decider | None = None) -> Routing:
    return Routing(Domain.OFFICE, Target.REPLY, reason, Rung.SAFETY, decided_by=decided_by)


def build_reply_step(routing: Routing, template: str, /, **values: object) -> Step:
    return Step(routing, lambda context: context.append_reply(template, **values))


def build_hand_off_step(routing: Routing, template: str, reason: HandOff.Reason = HandOff.Reason.OTHER) -> Step:
    def apply_effect(context: EffectContext) -> None:
        context.create_hand_off(reason)
        context.append_reply(template)

    return Step(routing, apply_effect)


def build_question_step(
    routing: Routing,
    kind: str,
    segments: Sequence[Segment],
    text: str,
    *,
    options: Sequence[Any] = (),
    hold: bool = True,
) -> Step:
    """Reply with `text`, and store `segments` until the answer. With `hold`, a timeout hands the messages off."""

    def apply_effect(context: EffectContext) -> None:
        context.set_question(kind, hold=context.messages if hold else (), segments=segments, options=options)
        context.append_text(text)

    return Step(routing, apply_effect, question=(kind, tuple(options)))


def build_hold_step(turn: Turn, routing: Routing, segment: Segment, template: str) -> Step:
    """Add this message to those that the pending question holds, without asking again."""
    pending = turn.pending_question
    assert pending

    def apply_effect(context: EffectContext) -> None:
        earlier = context.next_question.segments if context.next_question else turn.held_segments
        messages = [*turn.held_messages, turn.message]
        context.set_question(pending.question, hold=messages, segments=[*earlier, segment], options=pending.options)
        context.append_reply(template)

    return Step(routing, apply_effect, extends_question=True, resolves_question=True)


def resolve_question(turn: Turn, step: Step, *kinds: str) -> Step:
    """Make `step` resolve the pending question if that is one of `kinds`."""
    return replace(step, resolves_question=True) if turn.get_pending_question(*kinds) else step


def build_maintenance_routing(
    segment: Segment, target: Target, reason: Reason, order: WorkOrder | None = None
) -> Routing:
    category = order.category if order else segment.category or Category.GENERAL
    chunk = (category, *segment.tags, segment.intent)
    routing = Routing(
        Domain.MAINTENANCE, target, reason, confidence=segment.confidence, chunk=chunk, candidates=segment.candidates
    )
    if order:
        routing.set_work_order(order)
    return routing


def join_text(segments: Sequence[Segment]) -> str:
    return "\n".join(dict.fromkeys(segment.text for segment in segments if segment.text))
