"""Structured details of a repair report, as lexicon keys and never the sender's text."""

from dataclasses import dataclass
from itertools import dropwhile

from dispatch.enums import Category, QuickFix
from dispatch.nlp.entities import Entities, extract_entities
from dispatch.nlp.lexicon import MAX_CHARACTERS, load_lexicon, tokenize_with_spelling_correction
from dispatch.nlp.text import split_sentences

QUESTION_PREFIX_LENGTH = 40  # Characters.


@dataclass(frozen=True)
class RepairDetails:
    category: Category
    fixture: str  # A lexicon key, or "".
    room: str  # A lexicon key, or "".
    common_area: bool
    quick_fix: QuickFix | None
    may_enter: bool | None  # None if unspecified.
    is_question: bool


def extract_repair_details(text: str) -> RepairDetails:
    entities = extract_entities(text)
    common_area = _is_common_area(entities)
    return RepairDetails(
        category=_infer_category(entities),
        fixture=entities.fixture,
        room=entities.room,
        common_area=common_area,
        quick_fix=None if common_area else _find_quick_fix(entities),
        may_enter=False if "entry_refused" in entities.markers else True if "entry_given" in entities.markers else None,
        is_question=is_question(text),
    )


def is_question(text: str) -> bool:
    text = text[:MAX_CHARACTERS]
    if "?" in text or "¿" in text:
        return True
    return any(map(has_question_prefix, split_sentences(text)))


def has_question_prefix(sentence: str) -> bool:
    markers = load_lexicon().markers
    opening = tuple(
        dropwhile(
            lambda token: (token,) in markers["lead_in"].keys,
            tokenize_with_spelling_correction(sentence[:QUESTION_PREFIX_LENGTH]),
        )
    )
    return any(found.start == 0 for found in markers["asks"].find(opening))


def _infer_category(entities: Entities) -> Category:
    fixture = load_lexicon().fixtures.get(entities.fixture)
    if fixture and not (fixture.kind == "surface" and "leak" in entities.symptoms):
        return fixture.category
    # A symptom overrides a surface: a leaking ceiling is plumbing.
    implied = (entry.category for key, entry in load_lexicon().symptoms.items() if key in entities.symptoms)
    fallback = Category.GROUNDS if _is_common_area(entities) else Category.GENERAL
    return next((category for category in implied if category != Category.GENERAL), fallback)


def _is_common_area(entities: Entities) -> bool:
    fixture = load_lexicon().fixtures.get(entities.fixture)
    if not entities.room or entities.is_own:
        return bool(fixture and fixture.shared)
    if entities.room == "hallway" and "in_building" not in entities.markers:
        # Homes have hallways too, and that is where their thermostats and smoke detectors are.
        in_home = bool(fixture and fixture.in_home) or not all(
            load_lexicon().rooms[room].shared for room in entities.rooms
        )
        return not in_home
    return load_lexicon().rooms[entities.room].shared or bool(
        fixture and fixture.shared and entities.room in ("garage", "entry")
    )


def _find_quick_fix(entities: Entities) -> QuickFix | None:
    """Only for a device without power. Any other symptom, a hazard or an earlier attempt needs a technician."""
    if entities.symptoms - {"dead"} or entities.markers & {"tried", "hazard", "whole_home"}:
        return None
    is_dead = "dead" in entities.symptoms
    is_out = is_dead or "not_working" in entities.markers
    in_one_room = len(entities.rooms) == 1 or "part_of_home" in entities.markers
    if is_out and in_one_room and entities.subjects in ({"power"}, {"light", "outlet"}):
        return QuickFix.BREAKER
    if is_out and entities.subjects == {"disposal"}:
        return QuickFix.DISPOSAL_RESET
    if is_out and entities.subjects == {"outlet"}:
        return QuickFix.GFCI
    if is_dead and entities.subjects == {"thermostat"}:
        return QuickFix.THERMOSTAT_BATTERY
    return None
