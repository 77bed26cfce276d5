"""Mapping text to concepts, so that "my pup" in a question matches "dogs" in a policy."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from dispatch.nlp.embeddings import get_embedder
from dispatch.nlp.lexicon import PhraseMatcher, to_singular
from dispatch.nlp.text import tokenize_text
from dispatch.reasoners.local.answers.data_files import DATA_DIRECTORY, compile_answer_pattern, get_key_set
from knowledge.data_files import load_toml

UNLISTED_PREFIX = "~"  # Marks the stem of a word that no concept lists.
MAX_TOPIC_LENGTH = 40
INFLECTIONS = ("ation", "ing", "ed", "ly", "ie")  # "ie" is what is left of "ies".
SUFFIXES = (*INFLECTIONS, "y", "e")


def get_stem(word: str) -> str:
    for ending in SUFFIXES:
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


class Vocabulary:
    def __init__(self) -> None:
        data = load_toml(DATA_DIRECTORY, "concepts")
        self.phrases = PhraseMatcher(data["cues"] | data["general"] | data["places"] | data["subjects"])
        self.markers = {key for keys in data["cues"] for key in keys.split()} - data["general"].keys()
        self.places = set(data["places"])
        named = {key for keys in data["subjects"] for key in keys.split()}
        self.subjects = self.places | (named - self.markers - data["general"].keys())
        self.kinds = {key: set(members.split()) for key, members in data["kinds"].items()}
        self.families = {key: set(members.split()) for key, members in data["families"].items()}
        self.owners, self.doers, self.locatives = (set(data[name].split()) for name in ("owners", "doers", "locatives"))
        self.landmark_prepositions = set(data["landmark_prepositions"].split())
        filler = {to_singular(word) for word in load_toml(DATA_DIRECTORY, "filler")["words"].split()}
        in_phrases = {word for phrase in self.phrases.keys for word in phrase}
        self.filler, self.known_words = filler, filler | in_phrases
        self.filler_stems = set(map(get_stem, filler))
        self.by_stem = {get_stem(phrase[0]): phrase[0] for phrase in sorted(self.phrases.keys) if len(phrase) == 1}
        self.spellings = sorted(in_phrases) + sorted(filler - in_phrases)

    def is_filler(self, word: str) -> bool:
        return word in self.filler or (word.endswith(INFLECTIONS) and get_stem(word) in self.filler_stems)


@cache
def load_vocabulary() -> Vocabulary:
    return Vocabulary()


def expand_to_families(keys: Iterable[str]) -> frozenset[str]:
    """The concepts and the families that they belong to: a dog is also a pet."""
    keys = frozenset(keys)
    return keys | {family for family, members in load_vocabulary().families.items() if members & keys}


def expand_to_members(keys: Iterable[str]) -> frozenset[str]:
    keys = frozenset(keys)
    return keys.union(*(load_vocabulary().families.get(key, ()) for key in keys))


@lru_cache(maxsize=20_000)
def _normalize_word(word: str) -> str:
    """The listed spelling of an inflected or mistyped word."""
    vocabulary, singular = load_vocabulary(), to_singular(word)
    if singular in vocabulary.known_words or not word.isalpha() or vocabulary.is_filler(singular):
        return singular
    if singular.endswith(INFLECTIONS) and (inflected := vocabulary.by_stem.get(get_stem(singular))):
        return inflected
    if not 3 <= len(word) <= 20 or _is_english(word):
        return singular
    max_distance = 2 if len(word) >= 8 else 1
    candidates = [
        (distance, sorted(spelling) != sorted(form), len(spelling) <= len(form), index, spelling)
        for form in {word, singular}
        for spelling, distance, index in process.extract(
            form, vocabulary.spellings, scorer=OSA.distance, score_cutoff=max_distance
        )
        # In a short word, one changed letter usually makes another word.
        if spelling[0] == word[0] and (len(form) > 5 or len(spelling) > len(form) or set(spelling) == set(form))
    ]
    return min(candidates)[-1] if candidates else singular


def _is_english(word: str) -> bool:
    """Whether the word is common English: the model's tokenizer encodes it as one token plus two special tokens."""
    model = get_embedder()
    return bool(model and len(model.tokenizer.encode(word, padding=None).ids) <= 3)


@dataclass(frozen=True)
class Term:
    key: str
    start: int
    end: int


@dataclass(frozen=True)
class ParsedText:
    text: str
    tokens: tuple[str, ...]
    terms: tuple[Term, ...]

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(term.key for term in self.terms)

    @cached_property
    def expanded_keys(self) -> frozenset[str]:
        return expand_to_families(self.keys)

    @cached_property
    def subjects(self) -> frozenset[str]:
        return self.keys & load_vocabulary().subjects

    @cached_property
    def unlisted(self) -> frozenset[str]:
        return frozenset(key for key in self.keys if key.startswith(UNLISTED_PREFIX))

    @cached_property
    def content(self) -> frozenset[str]:
        return self.keys - load_vocabulary().markers

    @property
    def has_subject(self) -> bool:
        return bool(self.subjects or self.unlisted or self.has_any(*get_key_set("broad")))

    def has_any(self, *keys: str) -> bool:
        return not self.expanded_keys.isdisjoint(keys)

    def is_owned_by_sender(self, term: Term) -> bool:
        """Whether `term` follows "my" or "our", and so is not a feature of the property."""
        return not load_vocabulary().owners.isdisjoint(self.tokens[max(term.start - 2, 0) : term.start])

    @cached_property
    def unlisted_subjects(self) -> frozenset[str]:
        """The unlisted words that may be what a question is about."""
        return frozenset(
            each.key for each in self.terms if each.key in self.unlisted and not self.is_owned_by_sender(each)
        )

    def format_topic(self) -> str:
        """Return up to two concept names, which are the same for any wording of a listed concept."""
        spoken = {term.key: self.tokens[term.start] for term in self.terms if term.key in self.unlisted}
        chosen = self.subjects or self.unlisted or self.content
        names = dict.fromkeys(spoken.get(term.key, term.key) for term in self.terms if term.key in chosen)
        return " ".join(list(names)[:2]).replace("_", " ")[:MAX_TOPIC_LENGTH]


@lru_cache(maxsize=8192)
def parse_concepts(text: str) -> ParsedText:
    vocabulary = load_vocabulary()
    tokens = tuple(_normalize_word(word) for whole in tokenize_text(text) for word in _expand_shorthand(whole))
    found = list(vocabulary.phrases.find(tokens))
    terms = [Term(key, start, end) for keys, start, end in found for key in keys.split()]
    taken = {index for _, start, end in found for index in range(start, end)}
    terms += [
        Term(UNLISTED_PREFIX + get_stem(token), index, index + 1)
        for index, token in enumerate(tokens)
        if index not in taken and token.isalpha() and len(token) > 2 and not vocabulary.is_filler(token)
    ]
    return ParsedText(text, tokens, tuple(sorted(terms, key=lambda term: term.start)))


def _expand_shorthand(word: str) -> list[str]:
    """Expand abbreviations and split joined words, such as "60lbs" and "latefee"."""
    if longhand := load_toml(DATA_DIRECTORY, "concepts")["shorthand"].get(word):
        return longhand.split()
    unit = word.lstrip("0123456789")
    if unit != word and unit.isalpha():
        return [word.removesuffix(unit), unit]
    joined = compile_answer_pattern("run_together").fullmatch(word)
    return list(joined.groups()) if joined and (joined[1],) in load_vocabulary().phrases.keys else [word]
