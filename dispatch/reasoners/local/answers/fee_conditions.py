"""Retrieval of the notice, exceptions and alternatives that sections state for a fee."""

import re
from decimal import Decimal

from conversations.normalization import normalize_text
from dispatch.reasoners.local.answers.concepts import ParsedText, parse_concepts
from dispatch.reasoners.local.answers.data_files import compile_answer_pattern, get_key_set
from dispatch.reasoners.local.answers.fee_lookup import find_fees_by_name
from dispatch.reasoners.local.answers.sections import Passage, Quote, parse_passages
from dispatch.reasoners.local.answers.topics import get_topic_rule
from knowledge.facts import Fact, Knowledge
from knowledge.fees import FeeUnit

DOLLAR_AMOUNT = re.compile(r"\$ ?(\d[\d,]*(?:\.\d\d)?)")


def find_conditions(fee: Fact, knowledge: Knowledge) -> list[Quote]:
    quotes = [Quote(section, _select_conditions(fee, section, knowledge)) for section in knowledge.sections]
    return [quote for quote in quotes if quote.passages]


def is_condition_quote(quote: Quote, fee: Fact, knowledge: Knowledge) -> bool:
    return not set(quote.passages).isdisjoint(_select_conditions(fee, quote.fact, knowledge))


def has_other_amount(passage: Passage, fee: Fact) -> bool:
    """Whether `passage` states dollar amounts that exclude `fee`'s, and so may be out of date."""
    assert fee.fee and fee.declaration
    amounts = {Decimal(amount.replace(",", "")) for amount in DOLLAR_AMOUNT.findall(passage.text)}
    is_in_dollars = fee.declaration.measure == FeeUnit.DOLLARS and fee.fee.amount is not None
    return is_in_dollars and bool(amounts) and fee.fee.amount not in amounts


def _select_conditions(fee: Fact, section: Fact, knowledge: Knowledge) -> tuple[Passage, ...]:
    """Select the conditions that refer to `fee`, or that follow such a reference with no change of subject."""
    is_titled = _has_fee_reference(parse_concepts(section.label), fee, knowledge)
    related = parse_concepts(fee.label).subjects | set(get_key_set("in_conditions"))
    selected, is_in_context = [], False
    for passage in parse_passages(section.text or ""):
        is_reference = _has_fee_reference(passage.parsed, fee, knowledge)
        is_in_context = is_reference or (
            not any(find_fees_by_name(passage.parsed, knowledge).values())
            and (is_titled or (is_in_context and passage.parsed.subjects <= related))
        )
        is_procedure = (is_titled or is_reference) and "event" in get_topic_rule(fee.key)
        if is_in_context and (is_procedure or compile_answer_pattern("condition").search(normalize_text(passage.text))):
            selected.append(passage)
    return tuple(selected)


def _has_fee_reference(parsed: ParsedText, fee: Fact, knowledge: Knowledge) -> bool:
    """Whether `parsed` names `fee` as a charge, or the event that incurs it."""
    event_pattern = get_topic_rule(fee.key).get("event")
    if event_pattern and compile_answer_pattern(event_pattern).search(normalize_text(parsed.text)):
        return True
    named = find_fees_by_name(parsed, knowledge)
    if fee.key not in named or parsed.has_any(*get_topic_rule(fee.key).get("unless", "").split()):
        return False
    return named[fee.key] or parsed.has_any("price", "waiver")
