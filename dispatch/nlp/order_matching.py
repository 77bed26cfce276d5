"""Matching a text to an existing work order.

Embedding similarity fails here: "bathroom sink" is closer to "kitchen sink" than a true follow-up is. So orders are
rejected by fixture, room or symptom, and the rest are scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dispatch.enums import Category, RejectionReason
from dispatch.nlp.entities import Entities, extract_entities
from dispatch.nlp.lexicon import load_lexicon

# The score added by each kind of match.
SAME_FIXTURE, RELATED_FIXTURE, SAME_LEAK, SAME_PART, IMPLIED_FIXTURE = 0.5, 0.35, 0.3, 0.25, 0.3
SAME_ROOM, SAME_SYMPTOM, RELATED_SYMPTOM, FOLLOW_UP_BONUS = 0.15, 0.15, 0.05, 0.1
SHARED_WORD, SHARED_SUBJECT = 0.05, 0.35
MATCH_THRESHOLD = 0.35
MIN_SCORE_MARGIN = 0.08
ACCESSORY_PARTS = frozenset({"light", "shelf", "drawer"})  # Components that do not affect an appliance's function.


@dataclass(frozen=True)
class ScoredOrder:
    number: int
    score: float
    passed_over: RejectionReason | None = None  # None for the selected order.


@dataclass(frozen=True)
class OrderMatch:
    number: int | None
    unsure_between: tuple[int, ...]
    names_problem: bool  # The text names a fixture or symptom of its own. "It's still broken" does not.
    scores: tuple[ScoredOrder, ...]  # One for each order, in the order given.


def match_orders(text: str, orders: Sequence[tuple[int, str]]) -> OrderMatch:
    """`orders` are (number, summary) pairs."""
    entities = extract_entities(text)
    scores = [
        ScoredOrder(number, *_compare_entities(entities, extract_entities(summary))) for number, summary in orders
    ]
    best = max((scored.score for scored in scores if not scored.passed_over), default=0.0)
    top_numbers = tuple(
        scored.number for scored in scores if not scored.passed_over and best - scored.score < MIN_SCORE_MARGIN
    )

    def apply_rejection_reason(scored: ScoredOrder) -> ScoredOrder:
        if scored.passed_over or top_numbers == (scored.number,):
            return scored
        tied = scored.number in top_numbers
        return replace(scored, passed_over=RejectionReason.TOO_CLOSE_TO_CALL if tied else RejectionReason.LOWER_SCORE)

    return OrderMatch(
        number=top_numbers[0] if len(top_numbers) == 1 else None,
        unsure_between=top_numbers if len(top_numbers) > 1 else (),
        names_problem=entities.names_problem,
        scores=tuple(map(apply_rejection_reason, scores)),
    )


def _compare_entities(entities: Entities, order: Entities) -> tuple[float, RejectionReason | None]:
    fixture = _score_fixture(entities, order)
    if fixture is None:
        return 0.0, RejectionReason.OTHER_FIXTURE
    in_same_room = is_same_room(entities, order)
    is_mobile_pest = (
        fixture == SAME_FIXTURE and load_lexicon().fixtures[entities.fixture].category == Category.PEST_CONTROL
    )
    if in_same_room is False and not is_mobile_pest:
        return 0.1, RejectionReason.OTHER_ROOM
    symptom = score_symptom(entities, order)
    if (entities.another and not order.another) or ("separate" in entities.markers and symptom != SAME_SYMPTOM):
        return 0.1, RejectionReason.SAID_SEPARATE
    if _is_other_symptom(entities, fixture, symptom) or _is_other_part(entities, order, symptom):
        return 0.2, RejectionReason.OTHER_SYMPTOM
    # If the lexicon matches no fixture, a shared word may be the fixture's name.
    word = (
        SHARED_WORD
        if entities.is_plain and (order.fixture or not order.other_words <= entities.other_words)
        else SHARED_SUBJECT
    )
    score = fixture + (symptom or 0) + word * min(len(entities.other_words & order.other_words), 2)
    score = round(
        min(score + SAME_ROOM * bool(in_same_room) + FOLLOW_UP_BONUS * ("follow_up" in entities.markers), 1), 2
    )
    return score, None if score >= MATCH_THRESHOLD else RejectionReason.NO_SIGNAL


def _score_fixture(entities: Entities, order: Entities) -> float | None:
    """Return None if the fixtures are unrelated."""
    has_similar_symptom = bool(score_symptom(entities, order))
    if not entities.fixture:
        # "The leak is worse" refers to the order. "The bidet leaks" has its own, unlisted subject.
        return (
            IMPLIED_FIXTURE
            if has_similar_symptom and ("follow_up" in entities.markers or not entities.has_unknown_subject)
            else 0.0
        )
    if not order.fixture:
        return SHARED_WORD if has_similar_symptom and not order.other_words else 0.0
    if entities.subjects & order.subjects:
        return SAME_FIXTURE
    if any(load_lexicon().fixtures[key].kin & order.subjects for key in entities.subjects):
        return RELATED_FIXTURE
    is_its_part = not entities.room and entities.fixture in load_lexicon().fixtures[order.fixture].has.split(", ")
    if entities.subjects & order.parts or (
        (is_its_part or order.fixture in entities.parts) and "follow_up" in entities.markers
    ):
        return SAME_PART
    is_beside = entities.subjects & order.landmarks or entities.landmarks & order.subjects
    if (
        has_similar_symptom
        and "leak" in entities.symptoms
        and (is_beside or load_lexicon().fixtures[entities.fixture].catches)
    ):
        return SAME_LEAK
    return None


def score_symptom(entities: Entities, order: Entities) -> float | None:
    """Return None if either side has no symptom."""
    order_values = order.symptoms
    if not order_values and not entities.subjects & order.subjects:
        order_values = frozenset(load_lexicon().fixtures[key].usual for key in order.subjects) - {""}
    if not entities.symptoms or not order_values:
        return None
    if entities.symptoms & order_values:
        return SAME_SYMPTOM
    return RELATED_SYMPTOM if any(load_lexicon().symptoms[key].kin & order_values for key in entities.symptoms) else 0.0


def _is_other_symptom(entities: Entities, fixture: float, symptom: float | None) -> bool:
    """A leak and a clog in one sink are separate orders. All faults of one appliance share an order."""
    follows_up = "follow_up" in entities.markers
    if fixture == SAME_FIXTURE:
        return symptom == 0 and not (follows_up or _is_kind(entities, "machine", "pest"))
    return symptom == 0 or (
        fixture == RELATED_FIXTURE and symptom == RELATED_SYMPTOM and not follows_up and _is_kind(entities, "machine")
    )


def _is_other_part(entities: Entities, order: Entities, symptom: float | None) -> bool:
    """Whether the faults are in separate components, such as a tub's stopper and its faucet."""
    if "follow_up" in entities.markers or symptom == SAME_SYMPTOM:
        return False
    if not _is_kind(entities, "machine"):
        return entities.is_faulty and bool(entities.parts and order.parts) and entities.parts.isdisjoint(order.parts)
    has_come_apart = symptom == 0 and entities.symptoms <= {"loose", "damage"}
    return has_come_apart or (entities.is_faulty and bool(entities.parts & ACCESSORY_PARTS - order.parts))


def _is_kind(entities: Entities, *kinds: str) -> bool:
    return any(load_lexicon().fixtures[key].kind in kinds for key in entities.subjects)


def is_same_room(entities: Entities, order: Entities) -> bool | None:
    """Return None if either side has no room."""
    text_values, order_values = _infer_rooms(entities), _infer_rooms(order)
    if not text_values or not order_values:
        return None
    rooms = load_lexicon().rooms
    if not any(
        one in (other, rooms[other].within) or other == rooms[one].within
        for one in text_values
        for other in order_values
    ):
        return False
    return True if entities.rooms else None


def _infer_rooms(mentions: Entities) -> tuple[str, ...]:
    """Return the named rooms, else the default room of the fixture or of a landmark: "mold in the shower"."""
    usual = (load_lexicon().fixtures[key].room for key in (mentions.fixture, *sorted(mentions.landmarks)) if key)
    return mentions.rooms or tuple(filter(None, usual))[:1]
