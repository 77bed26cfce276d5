"""Splitting of a message into clauses that may each be a separate request."""

from itertools import islice

from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.entities import Entities, extract_entities
from dispatch.nlp.lexicon import load_lexicon
from dispatch.nlp.repair_details import has_question_prefix, is_question
from dispatch.nlp.text import SENTENCE_END, tokenize_text
from dispatch.reasoners.local.features import extract_features
from dispatch.reasoners.local.patterns import compile_engine_pattern

MAX_CHARACTERS = 10_000
MAX_CLAUSES = 8  # Each costs one run of the embedding model.
MAX_SPLIT_POINTS = 12
MAX_SIGNATURE_LINE_WORDS = 6
REPAIR = "repair"
REQUEST_FEATURES = frozenset({"price", "tour", "talk", "leaving", "own_account", "neighbour"})


def extract_request_clauses(body: str) -> list[str]:
    """Return at most `MAX_CLAUSES` clauses in order, preferring those likely to contain a request."""
    found = [clause for sentence in _extract_sentences(body) for clause in _split_at_topic_changes(sentence)]
    kept = sorted(range(len(found)), key=lambda index: -score_request_likelihood(found[index]))[:MAX_CLAUSES]
    return [found[index] for index in sorted(kept)]


def has_distinct_fixtures(first: Entities, second: Entities) -> bool:
    """Whether two clauses are about things that would each get a work order."""
    if not (first.is_plain and second.is_plain):
        return False
    entry, other = (load_lexicon().fixtures[entities.fixture] for entities in (first, second))
    share_parent = second.fixture in entry.has.split(", ") and first.fixture in other.has.split(", ")
    if first.fixture == second.fixture or second.fixture in entry.kin or share_parent:
        return bool(first.room and second.room) and first.room != second.room and entry.kind != "pest"
    return True


def strip_greeting_and_signature(text: str) -> str:
    lines = [line.strip() for line in text[:MAX_CHARACTERS].splitlines() if line.strip()]
    sign_off = next(
        (index for index, line in enumerate(lines) if index and compile_engine_pattern("sign_off").match(line)),
        len(lines),
    )
    postscript = [
        line
        for line in lines[sign_off + 1 :]
        if _detect_topics(line) or "?" in line or len(tokenize_text(line)) > MAX_SIGNATURE_LINE_WORDS
    ]
    return compile_engine_pattern("greeting").sub("", "\n".join(lines[:sign_off] + postscript))


def _extract_sentences(text: str) -> list[str]:
    abbreviation = compile_engine_pattern("abbreviation")
    sentences = split_clauses(text, SENTENCE_END, should_merge=lambda previous, _: abbreviation.search(previous[-10:]))
    # A list marker such as "1." is not a sentence.
    return [each for each in sentences if any(word.isalpha() or len(word) > 1 for word in tokenize_text(each))]


def _split_at_topic_changes(sentence: str) -> list[str]:
    """Split only where the two sides have different topics."""
    boundaries = list(islice(compile_engine_pattern("joint").finditer(sentence), MAX_SPLIT_POINTS))
    clauses, start = [], 0
    for boundary, following in zip(boundaries, [*boundaries[1:], None], strict=False):
        before = sentence[start : boundary.start()]
        after = sentence[boundary.end() : following.start() if following else None]
        if (
            len(tokenize_text(before)) > 1
            and len(tokenize_text(after)) > 1
            and _is_topic_change(before, boundary.group(), after)
        ):
            clauses.append(before)
            start = boundary.start() if compile_engine_pattern("addition").search(boundary.group()) else boundary.end()
    return [*clauses, sentence[start:].lstrip(", ")]


def _is_topic_change(before: str, boundary: str, after: str) -> bool:
    if compile_engine_pattern("addition").search(boundary):
        return True
    first, second = _detect_topics(before), _detect_topics(after)
    if first and second and not first & second:
        return True
    if REPAIR in first ^ second and has_question_prefix(before) != has_question_prefix(after):
        return True
    return REPAIR in first | second and has_distinct_fixtures(extract_entities(before), extract_entities(after))


def _detect_topics(clause: str) -> set[str]:
    features = extract_features(clause)
    entities = extract_entities(clause)
    is_repair = entities.is_faulty or (
        bool(entities.fixture) and bool(features & {"mended", "maintenance", "progress"})
    )
    return features & REQUEST_FEATURES | ({REPAIR} if is_repair else set())


def score_request_likelihood(clause: str) -> int:
    return bool(extract_entities(clause).fixture) + bool(_detect_topics(clause)) + is_question(clause)
