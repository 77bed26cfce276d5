"""Entity extraction for repair reports: the faulty fixture, nearby fixtures, rooms and symptoms."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from dispatch.nlp.lexicon import MAX_CHARACTERS, Lexicon, PhraseMatch, load_lexicon, tokenize_with_spelling_correction
from dispatch.nlp.text import split_sentences

SENTENCE_SEPARATOR = "."  # A token between sentences, so that no phrase spans two.
OWNED, BACKGROUND, POSSIBLE, LIKELY, NAMED, PEST = range(6)  # Ranks: how likely a mention is the faulty fixture.
MAX_OWNER_DISTANCE = 3  # Words from a part to its owner: "light in the kitchen fridge".


@dataclass(frozen=True)
class Entities:
    fixture: str  # The faulty fixture, or "".
    subjects: frozenset[str]  # Every fixture that may be at fault.
    is_plain: bool  # The fixture is named explicitly or strongly implied.
    parts: frozenset[str]  # Fixture components, such as "door" in "oven door".
    landmarks: frozenset[str]  # Fixtures that only give a location.
    rooms: tuple[str, ...]
    symptoms: frozenset[str]
    markers: frozenset[str]
    is_own: bool  # The text has a possessive, as in "my window".
    another: bool  # The text refers to a second fixture, as in "the other toilet".
    other_words: frozenset[str]  # Content words outside the lexicon.
    has_unknown_subject: bool  # One of `other_words` precedes the first symptom: "the bidet leaks".

    @property
    def room(self) -> str:
        return self.rooms[0] if self.rooms else ""

    @property
    def names_problem(self) -> bool:
        return bool(self.fixture or self.symptoms)

    @property
    def is_faulty(self) -> bool:
        """Whether the text reports a fault, as opposed to only naming a fixture."""
        is_pest = bool(self.fixture) and load_lexicon().fixtures[self.fixture].kind == "pest"
        return bool(self.symptoms) or "fault" in self.markers or is_pest


class _EntityScanner:
    def __init__(self, text: str) -> None:
        self.tokens = tuple(
            token
            for sentence in split_sentences(text)
            for token in (*tokenize_with_spelling_correction(sentence), SENTENCE_SEPARATOR)
        )
        self.markers = {name: list(phrases.find(self.tokens)) for name, phrases in load_lexicon().markers.items()}
        self.rooms = list(load_lexicon().room_phrases.find(self.tokens))
        self.fixtures = [found for found in load_lexicon().fixture_phrases.find(self.tokens) if found.key]
        self.entry = list(load_lexicon().entry_phrases.find(self.tokens))
        self.symptoms = list(load_lexicon().symptom_phrases.find(self.tokens))
        self._ends = {name: {found.end for found in markers} for name, markers in self.markers.items()}
        self._modifiers = _collect_token_indexes(self.markers["determiner"]) | _collect_token_indexes(self.rooms)

    def is_preceded_by(self, marker: str, start: int) -> bool:
        """Whether `marker` ends just before token `start`, skipping determiners and rooms."""
        for position in range(start, max(start - 4, 0), -1):
            if position in self._ends[marker]:
                return True
            if position - 1 not in self._modifiers:
                break
        return False

    def is_owned(self, index: int) -> bool:
        """Whether a part belongs to a fixture nearby: "oven door", "door of the oven", "tub leaks from the pipe"."""
        found = self.fixtures[index]
        is_where = self.is_preceded_by("belongs", found.start)
        before = [other for other in self.fixtures[max(index - 1, 0) : index] if is_where or other.end == found.start]
        after = [
            other
            for other in self.fixtures[index + 1 : index + 2]
            if other.start - found.end <= MAX_OWNER_DISTANCE and self.is_preceded_by("belongs", other.start)
        ]
        return any(_is_named(other) and _get_fixture_kind(other) in ("", "machine") for other in before + after)

    def compute_rank(self, index: int) -> int:
        found = self.fixtures[index]
        if _is_named(found) and _get_fixture_kind(found) == "pest":
            return PEST
        if _get_fixture_kind(found) == "part" and self.is_owned(index):
            return OWNED
        if _get_fixture_kind(found) == "part" and found.start in self._ends["before_verb"]:
            return POSSIBLE
        is_landmark = self.is_preceded_by("landmark", found.start)
        if _get_fixture_kind(found) == "surface":
            return BACKGROUND if is_landmark or self.is_preceded_by("belongs", found.start) else LIKELY
        if not _is_named(found):
            return LIKELY if not is_landmark and found.end - found.start > 1 else POSSIBLE
        return POSSIBLE if is_landmark else NAMED


def _collect_token_indexes(phrases: list[PhraseMatch]) -> set[int]:
    return {position for found in phrases for position in range(found.start, found.end)}


def _is_named(found: PhraseMatch) -> bool:
    return not found.key.startswith(Lexicon.HINT)


def _get_fixture_key(found: PhraseMatch) -> str:
    return found.key.removeprefix(Lexicon.HINT)


def _get_fixture_kind(found: PhraseMatch) -> str:
    return load_lexicon().fixtures[_get_fixture_key(found)].kind


def _resolve_fixture_key(key: str, context_keys: list[str]) -> str:
    means = load_lexicon().fixtures[key].means
    return next((means[each] for each in context_keys if each in means), key)


def extract_entities(text: str) -> Entities:
    return _extract_entities_cached(text[:MAX_CHARACTERS])


@lru_cache(maxsize=1024)
def _extract_entities_cached(text: str) -> Entities:
    scan = _EntityScanner(text)
    ranks = [scan.compute_rank(index) for index in range(len(scan.fixtures))]
    best = max(ranks, default=0)
    subjects = [found for found, rank in zip(scan.fixtures, ranks, strict=True) if rank == best]
    rooms = sorted(scan.rooms, key=lambda found: scan.is_preceded_by("landmark", found.start))
    explained = _collect_token_indexes(scan.fixtures + scan.rooms + scan.symptoms + scan.entry)
    explained |= _collect_token_indexes([found for markers in scan.markers.values() for found in markers])
    symptoms = frozenset(found.key for found in scan.symptoms if not scan.is_preceded_by("negation", found.start))
    context_keys = [found.key for found in rooms[:1]] + (list(symptoms) if len(symptoms) == 1 else [])
    fixture_keys = [_resolve_fixture_key(_get_fixture_key(found), context_keys) for found in subjects]
    others = [
        (_get_fixture_key(found), rank)
        for found, rank in zip(scan.fixtures, ranks, strict=True)
        if rank < best and _is_named(found)
    ]
    other_words = {
        position: token
        for position, token in enumerate(scan.tokens)
        if position not in explained and len(token) > 2 and token.isalpha()
    }
    first_symptom = scan.symptoms[0].start if scan.symptoms else len(scan.tokens)
    return Entities(
        fixture=fixture_keys[0] if fixture_keys else "",
        subjects=frozenset(fixture_keys),
        is_plain=best >= LIKELY,
        parts=frozenset(key for key, rank in others if rank == OWNED),
        landmarks=frozenset(key for key, rank in others if rank != OWNED),
        rooms=tuple(dict.fromkeys(found.key for found in rooms)),
        symptoms=symptoms,
        markers=frozenset(found.key for found in chain(*scan.markers.values(), scan.entry)),
        is_own=any(scan.is_preceded_by("own", found.start) for found in subjects[:1]),
        another=best != PEST and any(scan.is_preceded_by("another", found.start) for found in subjects[:1] + rooms[:1]),
        other_words=frozenset(other_words.values()),
        has_unknown_subject=not subjects and any(position < first_symptom for position in other_words),
    )
