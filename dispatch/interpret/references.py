"""Validation of a segment's slots against the database. An engine's output carries no authority."""

import math
from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Q

from dispatch.interpret.types import Intent, Segment
from dispatch.nlp.entities import extract_entities
from dispatch.nlp.property_names import find_property_names
from dispatch.nlp.text import tokenize_text
from dispatch.nlp.unit_labels import extract_unit_labels, find_unit_labels, normalize_unit_label
from dispatch.plan.turn import Turn
from dispatch.reasoners.types import Catalog
from knowledge.portfolio.models import Unit

MAX_UNIT_LABELS = 10
MAX_UNIT_LABEL_LENGTH = 30
MAX_NAME_LENGTH = 200


def validate_segment(turn: Turn, segment: Segment, catalog: Catalog, message_text: str) -> Segment:
    """Return `segment` with every reference limited to what the sender may refer to."""
    words = set(tokenize_text(segment.text))
    is_senders_text = bool(words) and words <= set(tokenize_text(message_text))
    text = segment.text if is_senders_text else message_text
    entities = extract_entities(text)
    segment = replace(
        segment,
        intent=segment.intent if segment.intent in catalog.intents else Intent.OTHER,
        text=text,
        confidence=min(max(segment.confidence, 0.0), 1.0) if math.isfinite(segment.confidence) else 0.0,
        rating=segment.rating if segment.rating in range(1, 6) else None,
        person_name=" ".join(segment.person_name.split())[:MAX_NAME_LENGTH],
        unit_labels=tuple(label[:MAX_UNIT_LABEL_LENGTH] for label in segment.unit_labels[:MAX_UNIT_LABELS]),
        tags=(entities.fixture, entities.room),
    )
    return resolve_units(turn, _validate_orders(turn, segment))


def _validate_orders(turn: Turn, segment: Segment) -> Segment:
    """Drop numbers that are not on the sender's plate, and replace a merged order with its target."""
    orders = turn.jobs if turn.identity.is_personnel else turn.home_orders
    targets = {order.number: order.merged_into_id or order.number for order in orders}
    visible = {number: target for number, target in targets.items() if target in targets}
    selected = visible.get(segment.cited_order or segment.work_order or 0)
    unsure = (
        () if selected else tuple(dict.fromkeys(visible[each] for each in segment.unsure_between if each in visible))
    )
    candidates = tuple(each for each in segment.candidates if each.number in visible)
    # Without its order the segment could be applied to a different one, so any guarded action needs confirmation.
    confidence = 0.0 if segment.work_order and not selected and not segment.cited_order else segment.confidence
    return replace(segment, confidence=confidence, work_order=selected, unsure_between=unsure, candidates=candidates)


def resolve_units(turn: Turn, segment: Segment) -> Segment:
    """Fill `unit_ids`. An unknown sender's labels are never looked up, so that no reply reveals which units exist."""
    keys = [normalize_unit_label(label) for label in segment.unit_labels]
    if not turn.identity.is_personnel:
        homes = (home for home in turn.identity.homes if normalize_unit_label(home.number) in keys)
        return replace(segment, unit_ids=tuple(home.unit_id for home in homes), property_name="")
    names = find_property_names(segment.property_name, turn.property_names) if segment.property_name else set()
    property_name = names.pop() if len(names) == 1 else ""
    units = _load_similar_units(turn, ", ".join(f"unit {label}" for label in segment.unit_labels)) if keys else []
    matching = [unit for key in dict.fromkeys(keys) for unit in units if normalize_unit_label(unit.number) == key]
    matching = [unit for unit in matching if unit.property.name == property_name] or matching
    return replace(segment, unit_ids=tuple(unit.pk for unit in matching), property_name=property_name)


def find_known_unit_labels(turn: Turn, text: str, *, any_unit: bool = False) -> list[str]:
    """Return the labels in `text` of units that exist where the sender works.

    A short bare number counts only for a unit on their plate, or for every unit with `any_unit`.
    """
    labels = list({normalize_unit_label(unit.number): unit.number for unit in _load_similar_units(turn, text)}.values())
    if not labels:
        return []
    expected = labels if any_unit else [item.unit.number for item in turn.plate if item.unit]
    return find_unit_labels(text, labels, expected=expected)


def _load_similar_units(turn: Turn, text: str) -> Sequence[Unit]:
    """A portfolio has thousands of units, so load only those whose label could occur in `text`."""
    suffixes = frozenset(label.digits[-2:] for label in extract_unit_labels(text) if label.digits)
    if suffixes not in turn.unit_cache:
        is_similar = Q(number__regex=r"[A-Za-z]{3}|^\D+$")
        for suffix in suffixes:
            is_similar |= Q(number__contains=suffix)
        units = Unit.objects.filter(is_similar, property__in=turn.identity.works_at | {turn.property.pk})
        turn.unit_cache[suffixes] = list(units.select_related("property"))
    return turn.unit_cache[suffixes]
