"""Matches a text to an order through related terms, such as "laundromat" for a broken washer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from dispatch.nlp import patterns
from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.embeddings import embed_text
from dispatch.nlp.entities import Entities, extract_entities
from dispatch.nlp.lexicon import MAX_CHARACTERS, PhraseMatcher, load_lexicon, to_singular
from dispatch.nlp.order_matching import ScoredOrder, is_same_room, score_symptom
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml

WORD_WEIGHT, SYMPTOM_FACTOR, ROOM_WEIGHT = (
    0.3,
    1.5,
    0.2,
)  # Added to the embedding similarity.
MIN_SCORE_MARGIN = 0.1


@dataclass(frozen=True)
class Association:
    phrases: PhraseMatcher
    affects: frozenset[str]
    topic: str  # The phrases as one text, whose embedding also covers unlisted terms.


@cache
def _load_associations(group: str) -> dict[str, Association]:
    table = load_toml(DATA_DIRECTORY, "associations")[group]

    def get_inherited_field(key: str, field: str) -> str:
        row = table[key]
        return f"{row.get(field, '')}, {get_inherited_field(row['like'], field) if 'like' in row else ''}"

    return {
        key: Association(
            phrases=PhraseMatcher({key: get_inherited_field(key, "words")}),
            affects=frozenset(get_inherited_field(key, "affects").replace(",", " ").split()),
            topic=f"{key.replace('_', ' ')}: {get_inherited_field(key, 'words')}",
        )
        for key in table
    }


def _get_associations(group: str, keys: frozenset[str]) -> list[Association]:
    return [association for key, association in _load_associations(group).items() if key in keys]


def find_related_order(
    text: str, orders: Sequence[tuple[int, str]], *, min_score: float, reports: bool
) -> ScoredOrder | None:
    """Return the best (number, summary) pair if it leads by `MIN_SCORE_MARGIN`. `reports`: `text` reports a fault."""
    scores = sorted(((_score_relatedness(text, summary, reports), number) for number, summary in orders), reverse=True)
    (best, number), (second, _) = [*scores, (0.0, 0), (0.0, 0)][:2]
    return (
        ScoredOrder(number, round(min(best, 1), 2)) if best >= min_score and best - second >= MIN_SCORE_MARGIN else None
    )


def _score_relatedness(text: str, summary: str, reports: bool) -> float:
    entities, order = extract_entities(text), extract_entities(summary)
    in_same_room = is_same_room(entities, order)
    if entities.another or "separate" in entities.markers or (entities.rooms and in_same_room is False):
        return 0.0
    count = _count_related_terms(text, entities, _select_relevant_associations(text, entities, order, reports))
    if not count and entities.fixture and (reports or entities.is_faulty):
        return 0.0
    score = _compute_similarity(text, entities, summary) + WORD_WEIGHT * min(count, 2)
    if not (reports and entities.has_unknown_subject):  # A symptom of an unlisted fixture is not evidence.
        score += SYMPTOM_FACTOR * (score_symptom(entities, order) or 0)
    return score + ROOM_WEIGHT * bool(in_same_room and not reports)


def _select_relevant_associations(text: str, entities: Entities, order: Entities, reports: bool) -> list[Association]:
    """If `text` reports its own fault, only a cause or an effect relates it to `order`."""
    of_symptom = _get_associations("symptoms", order.symptoms)
    known = of_symptom + _get_associations("fixtures", order.subjects | order.parts)
    is_at_fault = entities.is_plain and (
        entities.is_faulty or (reports and load_lexicon().fixtures[entities.fixture].kind != "surface")
    )
    if not is_at_fault or patterns.contains_pattern(text, "names_cause"):
        return known
    return (
        of_symptom
        if entities.subjects & order.subjects
        else [each for each in known if entities.fixture in each.affects]
    )


def _count_related_terms(text: str, entities: Entities, known: Sequence[Association]) -> int:
    """Count associated phrases, excluding the name of the faulty fixture."""
    tokens = tuple(map(to_singular, tokenize_text(text[:MAX_CHARACTERS])))
    names = load_lexicon().fixture_phrases.keys
    found = (found for each in known for found in each.phrases.find(tokens))
    return len({start for _, start, end in found if names.get(tokens[start:end]) not in entities.subjects})


def _compute_similarity(text: str, entities: Entities, summary: str) -> float:
    """Return 0 for a text with no content words, such as "it's worse", whose similarity is noise."""
    if not (entities.other_words or entities.names_problem):
        return 0.0
    text_vector, summary_vector = embed_text(text), embed_text(summary)
    if text_vector is None or summary_vector is None:
        return 0.0
    topics = (embed_text(each.topic) for each in _get_associations("fixtures", extract_entities(summary).subjects))
    return max(0.0, *(float(text_vector @ vector) for vector in (summary_vector, *topics) if vector is not None))
