"""Merging of an engine's segments. Only segments with the same intent and subject merge, so no intent is lost."""

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace
from typing import Any

from dispatch.interpret.types import INTENTS_FOR_RESIDENT, SMALL_TALK_INTENTS, Audience, Intent, Segment
from dispatch.nlp.text import tokenize_text

MAX_NEW_ORDERS = 4  # Further reports in one message are added to the last order.
EMPTY_SEGMENT = Segment("", "")
INTENTS_FOR_TECHNICIAN = (Intent.REPORT, Intent.VAGUE_REPORT, Intent.FOLLOW_UP, Intent.STILL_BROKEN, Intent.ANSWER)
INTENTS_FOR_OFFICE = (Intent.OFFICE, Intent.RENEWAL, Intent.PERSON)


def merge_segments(segments: Sequence[Segment], message_text: str, *, single_report: bool = False) -> list[Segment]:
    """Drop small talk beside other intents, and merge duplicates. `single_report` merges all new problems."""
    segments = [replace(each, confidence=0.0) if _contains_private_text(each, segments) else each for each in segments]
    substantive = [segment for segment in segments if segment.intent not in SMALL_TALK_INTENTS] or segments[:1]
    merged: dict[Hashable, Segment] = {}
    for index, segment in enumerate(substantive):
        key = _build_merge_key(segment, 0 if single_report else min(index, MAX_NEW_ORDERS - 1))
        merged[key] = _combine_segments(merged[key], segment) if key in merged else segment
    result = list(merged.values())
    if len(result) != 1 or (result[0].intent in INTENTS_FOR_RESIDENT and len(substantive) < len(segments)):
        return result
    # A lone segment records the whole message, including words that the engine left out of its span.
    return [replace(result[0], text=message_text)]


def _contains_private_text(segment: Segment, segments: Sequence[Segment]) -> bool:
    """Whether relaying `segment` would disclose the text of a segment that has another recipient."""
    if segment.intent in INTENTS_FOR_RESIDENT:
        private = [each for each in segments if not _is_for_same_resident(each, segment)]
    elif segment.intent in INTENTS_FOR_TECHNICIAN:
        private = [each for each in segments if each.intent in INTENTS_FOR_OFFICE or each.audience == Audience.OFFICE]
    else:
        return False
    return any(each is not segment and _join_tokens(each.text) in _join_tokens(segment.text) for each in private)


def _is_for_same_resident(segment: Segment, relayed: Segment) -> bool:
    is_shareable = segment.intent in (*INTENTS_FOR_RESIDENT, Intent.ACCEPT) and segment.amount is None
    return is_shareable and _get_subject(segment) == _get_subject(relayed)


def _join_tokens(text: str) -> str:
    return f" {' '.join(tokenize_text(text))} "


def _get_subject(segment: Segment) -> Hashable:
    return segment.work_order, segment.cited_order, segment.unsure_between, segment.unit_labels, segment.audience


def _build_merge_key(segment: Segment, report_index: int) -> Hashable:
    subject = _get_subject(segment)
    if segment.intent in (Intent.REPORT, Intent.OPEN_ORDER) and segment.work_order is None:
        return segment.intent, subject, report_index
    return segment.intent if segment.intent == Intent.QUESTION else (segment.intent, subject)


def _combine_segments(first: Segment, second: Segment) -> Segment:
    """Where both fill a slot the later value wins, because senders correct themselves."""
    filled: dict[str, Any] = {
        slot.name: value
        for slot in fields(Segment)
        if (value := getattr(second, slot.name)) != getattr(EMPTY_SEGMENT, slot.name)
    }
    text = first.text if second.text in first.text else f"{first.text} {second.text}"
    filled.update(text=text, confidence=min(first.confidence, second.confidence))
    return replace(first, **filled)
