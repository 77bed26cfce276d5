"""Fee lookup by declared name, which needs no training examples and so covers custom fees."""

from functools import lru_cache

from dispatch.nlp.lexicon import PhraseMatcher
from dispatch.reasoners.local.answers.concepts import ParsedText, load_vocabulary, parse_concepts
from dispatch.reasoners.local.answers.data_files import compile_answer_pattern, get_key_set
from dispatch.reasoners.local.answers.topics import get_topic_rule
from knowledge.facts import Fact, Knowledge


def get_fee_names(fact: Fact) -> tuple[str, ...]:
    declared = fact.declaration
    return tuple(filter(None, (declared.label, declared.label_es, *declared.aliases))) if declared else ()


@lru_cache(maxsize=256)
def _build_phrase_matcher(names: tuple[tuple[str, tuple[str, ...]], ...]) -> PhraseMatcher:
    return PhraseMatcher(
        {key: ",".join(form for name in each for form in _generate_name_variants(name)) for key, each in names}
    )


def _generate_name_variants(name: str) -> list[str]:
    """A "community fee" is also a "community charge"."""
    *first, last = parse_concepts(name).tokens or ("",)
    return [
        " ".join([*first, ending])
        for ending in (get_key_set("fee_words") if first and last in get_key_set("fee_words") else [last])
    ]


def find_fees_by_name(parsed: ParsedText, knowledge: Knowledge) -> dict[str, bool]:
    """Map the key of each fee named verbatim to whether that name can only mean a charge."""
    # Custom fees come last, so that a custom fee named "Garage" overrides parking's alias.
    phrases = _build_phrase_matcher(tuple((fact.key, get_fee_names(fact)) for fact in knowledge.fees))
    named: dict[str, bool] = {}
    for key, start, end in phrases.find(parsed.tokens):
        named[key] = named.get(key, False) or parse_concepts(" ".join(parsed.tokens[start:end])).has_any(
            *get_key_set("charges")
        )
    return named


def find_fee_by_description(parsed: ParsedText, knowledge: Knowledge, *, full_match: bool) -> Fact | None:
    """Return the fee without examples whose name best matches. `full_match` requires the whole name."""
    scored = [
        (max(_score_name_similarity(parsed, parse_concepts(name), fact) for name in get_fee_names(fact)), fact)
        for fact in knowledge.fees
        if not get_topic_rule(fact.key)
    ]
    score, fact = max(scored, key=lambda pair: pair[0], default=(0, None))
    return fact if score >= (1 if full_match else 0.5) else None


def _score_name_similarity(parsed: ParsedText, name: ParsedText, fact: Fact) -> float:
    distinctive = name.subjects | name.unlisted
    keys = parsed.keys | (parsed.expanded_keys & set(get_key_set("fee_families")))
    matched, unmatched = name.content & keys, distinctive - keys
    if not distinctive & matched or unmatched & set(get_key_set("qualifiers")):
        return _score_description(parsed, fact)
    if compile_answer_pattern("charge_name").search(name.text) and not parsed.has_any("price", "paying", "deposit"):
        return 0
    if matched == name.content:
        return 1 + len(matched) / 10
    if unmatched and matched <= set(get_key_set("on_the_sheet")):
        return 0  # "Storage" alone is not "Bike storage".
    listed_subjects = name.subjects or distinctive
    return 0.5 * (len(listed_subjects & matched) / len(listed_subjects) >= 0.5) + 0.4 * len(matched) / len(name.content)


def _score_description(parsed: ParsedText, fact: Fact) -> float:
    described = (
        parse_concepts(fact.declaration.description if fact.declaration else "").expanded_keys
        - load_vocabulary().markers
    )
    asked = parsed.subjects | parsed.unlisted
    return (
        0.5 if parsed.has_any("price") and asked and asked <= described and len(parsed.content & described) > 1 else 0
    )
