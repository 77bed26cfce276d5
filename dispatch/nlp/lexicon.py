"""Typo-tolerant matching of the repair lexicon's fixtures, rooms, symptoms and markers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dispatch.enums import Category
from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml

MAX_CHARACTERS = 4000


def to_singular(word: str) -> str:
    if len(word) > 4 and word.endswith(("ches", "shes")):
        return word[:-2]
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


class PhraseMatch(NamedTuple):
    key: str
    start: int
    end: int


class PhraseMatcher:
    """Comma-separated phrases by key. Where phrases overlap, the first and longest wins."""

    def __init__(self, phrase_list: Mapping[str, str]) -> None:
        self.keys = {
            tuple(map(to_singular, tokenize_text(phrase))): key
            for key, phrases in phrase_list.items()
            for phrase in phrases.split(",")
            if phrase.strip()
        }
        self.longest: dict[str, int] = {}
        for phrase in self.keys:
            self.longest[phrase[0]] = max(len(phrase), self.longest.get(phrase[0], 0))

    def find(self, tokens: tuple[str, ...]) -> Iterator[PhraseMatch]:
        end = 0
        for start, token in enumerate(tokens):
            if start < end or token not in self.longest:
                continue
            for stop in range(min(start + self.longest[token], len(tokens)), start, -1):
                if (key := self.keys.get(tokens[start:stop])) is not None:
                    yield PhraseMatch(key, start, end := stop)
                    break


@dataclass(frozen=True)
class LexiconEntry:
    """A fixture, room or symptom. The data files explain the fields."""

    category: Category = Category.GENERAL
    kind: str = ""
    room: str = ""
    within: str = ""
    has: str = ""
    usual: str = ""
    shared: bool = False
    in_home: bool = False
    catches: bool = False
    means: Mapping[str, str] = field(default_factory=dict)
    kin: frozenset[str] = frozenset()


def _build_entries(table: Mapping[str, Mapping[str, Any]]) -> dict[str, LexiconEntry]:
    kin = {key: set(row.get("kin", "").replace(",", " ").split()) for key, row in table.items()}
    return {
        key: LexiconEntry(
            category=Category(row.get("category", Category.GENERAL)),
            kin=frozenset(kin[key] | {other for other in table if key in kin[other]}),
            **{name: value for name, value in row.items() if name not in ("category", "kin", "words", "hints")},
        )
        for key, row in table.items()
    }


class Lexicon:
    HINT = "~"  # Marks the key of a phrase that only implies its fixture.

    def __init__(self) -> None:
        fixture_data, problem_data = load_toml(DATA_DIRECTORY, "fixtures"), load_toml(DATA_DIRECTORY, "problems")
        self.fixtures = _build_entries(fixture_data["fixtures"])
        self.rooms = _build_entries(problem_data["rooms"])
        self.symptoms = _build_entries(problem_data["symptoms"])
        self.fixture_phrases = PhraseMatcher(
            {key: row.get("words", "") for key, row in fixture_data["fixtures"].items()}
            | {self.HINT + key: row.get("hints", "") for key, row in fixture_data["fixtures"].items()}
            | {"": fixture_data["not_fixtures"]}
        )
        self.room_phrases = PhraseMatcher({key: row["words"] for key, row in problem_data["rooms"].items()})
        self.symptom_phrases = PhraseMatcher({key: row["words"] for key, row in problem_data["symptoms"].items()})
        self.entry_phrases = PhraseMatcher(problem_data["entry"])
        self.markers = {name: PhraseMatcher({name: phrase_list}) for name, phrase_list in problem_data["cues"].items()}
        named = _collect_vocabulary(
            [self.fixture_phrases, self.room_phrases, self.symptom_phrases, self.markers["fault"]]
        )
        self.known = (
            named
            | _collect_vocabulary([*self.markers.values(), self.entry_phrases])
            | set(load_toml(DATA_DIRECTORY, "not_typos")["words"].split())
        )
        self.spellings: dict[str, list[str]] = {}
        for word in sorted(named - _collect_vocabulary([self.markers["filler"]]) | {"working"}):
            if len(word) >= 4:
                self.spellings.setdefault(word[0], []).append(word)


def _collect_vocabulary(tables: Iterable[PhraseMatcher]) -> set[str]:
    return {word for table in tables for phrase in table.keys for word in phrase}


@cache
def load_lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(maxsize=20_000)
def normalize_spelling(word: str) -> str:
    """Return the lexicon word with the same first letter within edit distance 1, or 2 for a long word."""
    word = to_singular(word)
    if not 4 <= len(word) <= 20 or word in load_lexicon().known or not word.isalpha():
        return word
    spellings: Sequence[str] = load_lexicon().spellings.get(word[0], ())
    nearest = process.extractOne(word, spellings, scorer=OSA.distance, score_cutoff=2 if len(word) >= 9 else 1)
    # In a four-letter word, a new letter usually makes another word. Accept only swaps and repeats.
    if not nearest or (len(nearest[0]) == 4 and set(word) != set(nearest[0])):
        return word
    return nearest[0]


def tokenize_with_spelling_correction(text: str) -> tuple[str, ...]:
    """Capitalized words inside a sentence are not corrected: "Ms. Winder" must not become "window"."""
    text = text[:MAX_CHARACTERS]
    names = set(tokenize_text(" ".join(piece for piece in text.split()[1:] if piece.istitle())))
    return tuple(to_singular(word) if word in names else normalize_spelling(word) for word in tokenize_text(text))
