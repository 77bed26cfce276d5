"""The schema of Claude's response, and its validation and conversion to segments and an answer."""

import re
from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from typing import Any

from pydantic import BaseModel, Field

from conversations.normalization import normalize_text
from dispatch.enums import EmergencyKind, RejectionReason
from dispatch.interpret.types import Answer, Candidate, Segment
from dispatch.nlp.text import split_sentences, tokenize_text
from dispatch.reasoners.claude.client import ClaudeError
from dispatch.reasoners.claude.prompt_data import load_prompt_data
from dispatch.reasoners.guard import resolve_fact_keys
from dispatch.reasoners.types import ReasonerRequest
from knowledge.facts import Knowledge

MAX_ANSWER_LENGTH = 4000
MAX_TOPICS = 5
MAX_TOPIC_WORDS = 4


class ResponseSlot(BaseModel):
    name: str
    value: str


class ResponseSegment(BaseModel):
    intent: str
    text: str = ""
    slots: list[ResponseSlot] = []
    confidence: float = Field(allow_inf_nan=False)


class ClaudeResponse(BaseModel):
    """`emergency.extract_emergency` reads the `emergency` field, independently of this model's validation."""

    segments: list[ResponseSegment] = Field(min_length=1)
    cited: list[str] = []
    missing: list[str] = []
    unknown_topics: list[str] = []
    answer: str = Field("", max_length=MAX_ANSWER_LENGTH)


def build_response_schema(intents: Sequence[str], slot_names: Sequence[str]) -> dict[str, Any]:
    """Slots are name-value pairs because structured output limits the number of optional and nullable properties."""
    text = {"type": "string"}
    slot = build_object_schema(name=_build_enum_schema(slot_names), value=text)
    segment = build_object_schema(
        intent=_build_enum_schema(intents), text=text, slots=_build_array_schema(slot), confidence={"type": "number"}
    )
    return build_object_schema(
        # First, so that a truncated response still contains it.
        emergency={"anyOf": [_build_enum_schema(EmergencyKind.values), {"type": "null"}]},
        segments=_build_array_schema(segment),
        cited=_build_array_schema(text),
        missing=_build_array_schema(text),
        unknown_topics=_build_array_schema(text),
        answer=text,
    )


def build_object_schema(**properties: Any) -> dict[str, Any]:
    """Every property is required, because a model may skip an optional one."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _build_enum_schema(values: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _build_array_schema(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def validate_segments(
    response_segments: Sequence[ResponseSegment],
    tool_segments: Sequence[ResponseSegment],
    request: ReasonerRequest,
    intents: Collection[str],
) -> list[Segment]:
    """Return all distinct segments. A tool's segment is dropped if the response has one with the same intent."""
    intent_by_lowercase = {intent.lower(): intent for intent in intents}
    response_intents = {each.intent.lower() for each in response_segments}
    raw_segments = [*response_segments, *(each for each in tool_segments if each.intent not in response_intents)]
    segments: list[Segment] = []
    for raw_segment in raw_segments:
        intent = intent_by_lowercase.get(raw_segment.intent.lower())
        if intent is None:
            raise ClaudeError("malformed")
        span = raw_segment.text.strip()
        text = span if len(raw_segments) > 1 and tokenize_text(span) and span in request.text else request.text
        segment = Segment(intent, text, min(1.0, max(0.0, raw_segment.confidence)))
        segment = _validate_order_numbers(_parse_slots(segment, raw_segment.slots, request), request)
        if all(replace(each, confidence=segment.confidence) != segment for each in segments):
            segments.append(segment)
    return segments


def _validate_order_numbers(segment: Segment, request: ReasonerRequest) -> Segment:
    numbers = [order.number for order in request.orders]
    selected = segment.work_order if segment.work_order in numbers else None
    unsure = [] if selected else [number for number in numbers if number in segment.unsure_between]
    candidates = [Candidate(selected, segment.confidence, None)] if selected else []
    candidates += [
        Candidate(each, segment.confidence / len(unsure), RejectionReason.TOO_CLOSE_TO_CALL) for each in unsure
    ]
    if segment.work_order and not selected and not segment.cited_order:
        segment = replace(segment, confidence=0.0)  # As for any other invalid slot.
    return replace(segment, work_order=selected, unsure_between=tuple(unsure), candidates=tuple(candidates))


def _parse_slots(segment: Segment, slots: Sequence[ResponseSlot], request: ReasonerRequest) -> Segment:
    """An unknown slot or an invalid value is dropped, and sets the segment's confidence to 0."""
    slot_by_name = {slot.name.lower(): slot for slot in request.catalog.slots}
    values: dict[str, Any] = {}
    for slot in slots:
        try:
            declared = slot_by_name[slot.name.lower()]
            values[declared.name] = declared.parse(slot.value)
        except KeyError, ValueError:
            segment = replace(segment, confidence=0.0)
    standard = {field.name: values.pop(field.name) for field in fields(Segment) if field.name in values}
    return replace(segment, **standard, custom_slots=values)


def validate_answer(response: ClaudeResponse, knowledge: Knowledge) -> Answer:
    """`knowledge` decides whether a fact is cited or missing, whichever list of `response` has its key."""
    facts = knowledge.facts
    cited = [key for key in resolve_fact_keys(response.cited, knowledge) if facts[key].on_file]
    missing = [key for key in resolve_fact_keys(response.missing + response.cited, knowledge) if not facts[key].on_file]
    unresolved = [key for key in response.missing if not {*cited, *missing} & {*resolve_fact_keys([key], knowledge)}]
    unknown = [*response.unknown_topics, *unresolved]
    topics = [topic for each in unknown if (topic := _sanitize_topic(each))]
    text = _remove_unsourced_promises(response.answer, " ".join(facts[key].text or "" for key in cited))
    return Answer(text, tuple(cited) if text else (), tuple(missing), tuple(dict.fromkeys(topics))[:MAX_TOPICS])


def _sanitize_topic(text: str) -> str:
    """Remove figures, because a lane may repeat the topic to the sender."""
    return " ".join([word for word in tokenize_text(text) if word.isalpha()][:MAX_TOPIC_WORDS])[:60]


def _remove_unsourced_promises(answer: str, source_text: str) -> str:
    for sentence in split_sentences(answer):
        promise = re.search(load_prompt_data()["promise"], normalize_text(sentence))
        if promise and promise[0] not in normalize_text(source_text):
            answer = answer.replace(sentence, "")
    return re.sub(r"  +", " ", answer).strip()
