"""Checks that a named fee applies to the situation in the question."""

from functools import cache

from conversations.normalization import normalize_text
from dispatch.nlp.lexicon import PhraseMatcher
from dispatch.reasoners.local.answers.concepts import ParsedText, parse_concepts
from dispatch.reasoners.local.answers.data_files import DATA_DIRECTORY, compile_answer_pattern, get_key_set
from dispatch.reasoners.local.answers.question_parser import ParsedQuestion
from dispatch.reasoners.local.answers.topics import get_expected_concepts, get_topic_rule
from knowledge.data_files import load_toml
from knowledge.facts import Fact


def is_out_of_scope(question: ParsedQuestion, fact: Fact) -> bool:
    return bool(fact.fee) and (_is_another_variety(question.parsed, fact) or _is_another_occasion(question, fact))


def _is_another_variety(parsed: ParsedText, fact: Fact) -> bool:
    """Whether the question and the fee name different variants, such as a carport and a garage."""
    asked, priced = _extract_varieties(parsed), _extract_varieties(parse_concepts(f"{fact.label}. {fact.text or ''}"))
    return bool(asked and priced) and not asked & priced


def _extract_varieties(parsed: ParsedText) -> set[str]:
    return {variety for found in _load_variety_matcher().find(parsed.tokens) for variety in found.key.split()}


@cache
def _load_variety_matcher() -> PhraseMatcher:
    return PhraseMatcher(load_toml(DATA_DIRECTORY, "topics")["varieties"])


def _is_another_occasion(question: ParsedQuestion, fact: Fact) -> bool:
    """Whether the fee's name is used for another event: "a late fee if I return the cart late"."""
    about = get_topic_rule(fact.key).get("about", "").split()
    if not about or question.parsed.has_any(*about) or parse_concepts(question.background).has_any(*about):
        return False
    occasion = parse_concepts(_extract_occasion(question, fact))
    expected_concepts = get_expected_concepts(fact.key, fact) | set(get_key_set("fee_rules"))
    if (occasion.subjects | occasion.keys & set(get_key_set("events"))) - expected_concepts:
        return True
    return bool(occasion.unlisted - expected_concepts) and not occasion.has_any("paying")


def _extract_occasion(question: ParsedQuestion, fact: Fact) -> str:
    """Return the text that says what the charge is for. All of the background counts if it names the fee."""
    is_on_the_fee = parse_concepts(question.background).subjects & parse_concepts(fact.label).subjects
    background = question.background if is_on_the_fee else _extract_condition(question.background)
    return f"{background}. {_extract_condition(question.text)}"


def _extract_condition(text: str) -> str:
    found = compile_answer_pattern("occasion").search(normalize_text(text))
    return found[1] if found else ""
