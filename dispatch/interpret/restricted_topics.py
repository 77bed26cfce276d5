"""Separation of a restricted topic, which no engine may answer, from the rest of a message."""

import re
from dataclasses import replace

from dispatch.enums import Decider
from dispatch.interpret.types import SMALL_TALK_INTENTS, Answer, Intent, Interpretation, Segment
from dispatch.nlp import patterns
from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.entities import extract_entities
from dispatch.nlp.repair_details import is_question
from dispatch.nlp.text import split_sentences
from dispatch.nlp.unit_labels import extract_claimed_unit
from dispatch.plan.turn import Turn
from dispatch.safety.restricted_topics import RestrictedTopic, detect_restricted_topic
from dispatch.work.priority import get_urgent_kind

SECOND_REQUEST = re.compile(
    r",? (?:and also|also|and|y) (?=(?:how|what|when|where|do you|is there|can i|i need|cu[aá]nto|cu[aá]l)\b)", re.I
)
MAX_SENTENCES = 40
CONTEXT_INTENTS = SMALL_TALK_INTENTS | {Intent.OTHER}
# These would only produce a second hand-off or a clarifying question beside the topic's own hand-off.
COVERED_BY_HAND_OFF = CONTEXT_INTENTS | {Intent.PERSON, Intent.RENEWAL, Intent.OFFICE, Intent.VAGUE_REPORT}


def split_restricted_topic(turn: Turn, max_length: int) -> tuple[RestrictedTopic | None, str]:
    """Return the restricted topic in the first `max_length` characters, and the text that an engine may read."""
    text = turn.text[:max_length]
    topic = None if turn.identity.is_personnel else detect_restricted_topic(text)
    # A resident who reports a crime is not asking about the neighborhood.
    if topic is None or (topic == RestrictedTopic.NEIGHBORHOOD and turn.identity.homes and not is_question(text)):
        return None, turn.text
    clauses = [
        clause for each in split_sentences(text)[:MAX_SENTENCES] for clause in split_clauses(each, SECOND_REQUEST)
    ]
    topics = [detect_restricted_topic(clause) for clause in clauses] if len(clauses) > 1 else [topic]
    if not any(topics):
        topics = [topic] * len(clauses)
    if topic == RestrictedTopic.NEIGHBORHOOD:
        topic = next((each for each in topics if each and each != topic), topic)
    remaining = [
        clause for clause, each in zip(clauses, topics, strict=True) if not each or _is_actionable(turn, clause)
    ]
    return topic, " ".join(remaining)


def _is_actionable(turn: Turn, clause: str) -> bool:
    """Whether a clause on a restricted topic is also a repair, a residency claim or an answer to a technician."""
    entities = extract_entities(clause)
    is_fault = entities.is_faulty and (entities.fixture or turn.identity.homes)  # Excludes "my credit is bad".
    if is_fault or (entities.fixture and patterns.contains_pattern(clause, "wants_repair")):
        return True
    if is_question(clause):
        return False
    if turn.identity.person is None:
        return bool(patterns.contains_pattern(clause, "lives_here") or extract_claimed_unit(clause, asked=False))
    is_awaited = any(order.question for order in turn.home_orders) and not patterns.contains_pattern(clause, "requests")
    return is_awaited or bool(get_urgent_kind(turn.message))


def add_restricted_segment(turn: Turn, topic: RestrictedTopic, interpretation: Interpretation) -> Interpretation:
    """Append a segment for `topic` that covers the whole message, in place of the segments that it subsumes."""
    if topic == RestrictedTopic.NEIGHBORHOOD:  # This topic gets a fixed reply and no hand-off.
        kept = [each for each in interpretation.segments if each.intent not in CONTEXT_INTENTS]
    else:
        kept = [each for each in interpretation.segments if _is_independent(turn, topic, each, interpretation.answer)]
    restricted = Segment(Intent.RESTRICTED_TOPIC, turn.text, decided_by=Decider.RULE, tags=(topic,))
    return replace(interpretation, segments=[*kept, restricted])


def _is_independent(turn: Turn, topic: RestrictedTopic, segment: Segment, answer: Answer | None) -> bool:
    if segment.intent == Intent.QUESTION:
        if not (answer and answer.cited) or detect_restricted_topic(segment.text):
            return False
        return not _can_topic_change_answer(turn, topic, answer)
    if segment.intent == Intent.FOLLOW_UP:
        return segment.work_order is not None
    return segment.intent not in COVERED_BY_HAND_OFF


def _can_topic_change_answer(turn: Turn, topic: RestrictedTopic, answer: Answer) -> bool:
    """Whether `topic` may invalidate a stored answer, as an assistance animal does for the pet rules."""
    cited = " ".join(answer.cited).replace("_", " ")
    if patterns.contains_pattern(turn.text, "animal") and patterns.contains_pattern(turn.text, "assistance_animal"):
        return patterns.contains_pattern(f"{cited} {answer.text}", "animal") or "deposit" in cited
    return "deposit" in cited and topic in (RestrictedTopic.ASSISTANCE, RestrictedTopic.QUALIFICATION)
