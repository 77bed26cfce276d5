"""Matching a question to the saved questions of a section, by embedding."""

from dataclasses import dataclass

from conversations.normalization import normalize_text
from dispatch.nlp.embeddings import embed_text
from dispatch.nlp.text import tokenize_text
from dispatch.reasoners.local.answers.concepts import ParsedText, parse_concepts
from dispatch.reasoners.local.answers.data_files import compile_answer_pattern
from dispatch.reasoners.local.answers.sections import Quote, SectionQuery, parse_passages, select_within_limit
from knowledge.facts import Fact, Knowledge

DUPLICATE_THRESHOLD = 0.9  # From this similarity, the saved question takes precedence over other retrieval.
REWORDING_THRESHOLD = 0.55
SHARED_SUBJECT_THRESHOLD = 0.35
SYNONYM_THRESHOLD = 0.5


@dataclass(frozen=True)
class SavedMatch:
    quote: Quote
    similarity: float

    @property
    def is_duplicate(self) -> bool:
        return self.similarity >= DUPLICATE_THRESHOLD


def match_saved_question(parsed: ParsedText, knowledge: Knowledge) -> SavedMatch | None:
    if parsed.has_any("refers_back") and not parsed.has_subject:
        return None  # Its meaning depends on the conversation.
    candidates = [
        (similarity, section, saved)
        for section in knowledge.sections
        for saved in section.questions
        if (similarity := _compute_similarity(parsed.text, saved)) >= SHARED_SUBJECT_THRESHOLD
        and _is_rewording(parsed, parse_concepts(saved), section, similarity)
    ]
    if not candidates:
        return None
    similarity, section, saved = max(candidates, key=lambda candidate: candidate[0])
    passages = parse_passages(section.text or "")
    ranked = sorted(passages, key=lambda passage: -_compute_similarity(saved, passage.text))
    return SavedMatch(Quote(section, select_within_limit(ranked, passages)), similarity)


def _is_rewording(parsed: ParsedText, saved: ParsedText, section: Fact, similarity: float) -> bool:
    """Similarity alone confuses "is the sauna free?" with "is there a sauna?", so `parsed` must add no terms."""
    passages = parse_passages(section.text or "")
    covered = saved.expanded_keys.union(
        parse_concepts(section.label).keys, *(passage.parsed.expanded_keys | passage.features for passage in passages)
    )
    aspects = SectionQuery(parsed, parsed.subjects, None).aspects
    if (
        not (parsed.content - parsed.unlisted - {"home", "available"} | aspects)
        <= covered | SectionQuery(saved, saved.subjects, None).aspects
    ):
        return False
    distinctive = saved.subjects | saved.unlisted
    if distinctive and not (parsed.subjects or parsed.unlisted):
        return False
    if similarity < REWORDING_THRESHOLD and not distinctive & parsed.keys:
        return False
    actions = [compile_answer_pattern("asked_action").search(normalize_text(each.text)) for each in (parsed, saved)]
    if actions[0] and actions[1] and _compute_similarity(actions[0][1], actions[1][1]) < SYNONYM_THRESHOLD:
        return False
    saved_words = [*_list_words(saved, distinctive), section.label]
    return all(
        any(_compute_similarity(word, saved_word) >= SYNONYM_THRESHOLD for saved_word in saved_words)
        for word in _list_words(parsed, parsed.unlisted - covered)
    )


def _list_words(parsed: ParsedText, keys: frozenset[str]) -> list[str]:
    return [" ".join(parsed.tokens[term.start : term.end]) for term in parsed.terms if term.key in keys]


def _compute_similarity(first: str, second: str) -> float:
    """Return the cosine similarity. Without the embedding model, return 1 for equal tokens and otherwise 0."""
    first_vector, second_vector = embed_text(first), embed_text(second)
    if first_vector is None or second_vector is None:
        return float(tokenize_text(first) == tokenize_text(second))
    return float(first_vector @ second_vector)
