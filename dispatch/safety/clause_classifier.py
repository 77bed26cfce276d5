"""Clause-level classification of a message, with a bounded number of embeddings."""

import heapq
import logging
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from dispatch.nlp.classifier import BinaryFeatures, TextClassifier, list_example_files
from dispatch.nlp.clauses import split_clauses
from dispatch.nlp.text import split_sentences
from dispatch.safety import phrase_rules
from dispatch.safety.phrase_rules import DATA_DIRECTORY, compile_phrases, normalize_for_rules
from knowledge.data_files import load_toml

logger = logging.getLogger(__name__)
NEGATIVE_LABEL = "none"  # The label of ordinary messages.
MAX_UNSPLIT_SENTENCE_WORDS = 24  # A sentence up to this length is not split.
MAX_FULL_TEXT_LENGTH = 400  # A message up to this length is also classified as a whole.
MAX_CLAUSES = 12
CLAUSE_END = re.compile(r"[,;:.!] | - | (?=(?:but|also|plus|and now|pero|además) )", re.IGNORECASE)


def iter_clauses(text: str) -> Iterator[str]:
    """Yield sentences. A long one is split at `CLAUSE_END`, and a long clause into overlapping word windows."""
    for sentence in split_sentences(text):
        words = sentence.split()
        if len(words) <= MAX_UNSPLIT_SENTENCE_WORDS:
            yield sentence
            continue
        for clause in split_clauses(" ".join(words), CLAUSE_END):
            words, step = clause.split(), MAX_UNSPLIT_SENTENCE_WORDS // 3
            for start in range(0, max(len(words) - step, 1), step):
                yield " ".join(words[start : start + 2 * step])


@dataclass(frozen=True)
class ClauseClassification:
    """The label probabilities for a message or one of its clauses."""

    text: str
    scores: dict[str, float]
    weight: float

    def get_probability(self, *labels: str) -> float:
        return self.weight * sum(self.scores[label] for label in labels)


class ClauseClassifier:
    """Two classifiers trained on `data/NAME/`. One also uses the word families in `data/NAME_features.toml`."""

    def __init__(self, name: str, *, clause_weight: float) -> None:
        self.name = name
        # Below 1, because a clause lacks context and each extra clause can add a false positive.
        self.clause_weight = clause_weight
        sources = [
            DATA_DIRECTORY / f"{name}_features.toml",
            DATA_DIRECTORY / "words.toml",
            Path(__file__),
            Path(phrase_rules.__file__),
        ]
        features = BinaryFeatures(
            lambda text: self._extract_features(self._ignored.sub("_", normalize_for_rules(text))), sources, scale=0.45
        )
        example_files = list_example_files(DATA_DIRECTORY / name)
        # Balancing would give all ordinary messages together the weight of one rare class.
        self.lexicon_model = TextClassifier(
            name, example_files, features=features, inverse_regularization=8, embedding_scale=0.8, balanced=False
        )
        # The families cover nearly every example, so `lexicon_model` relies on them. This one covers unlisted words.
        self.ngram_model = TextClassifier(name, example_files, embedding_scale=0.8, balanced=False)

    def classify_clauses(self, text: str) -> list[ClauseClassification]:
        """Classify the top `MAX_CLAUSES` clauses, and the whole text if it is short. Return [] on failure."""
        text = text.strip()
        try:
            clauses = [clause for clause in dict.fromkeys(iter_clauses(text)) if clause != text and " " in clause]
            if len(clauses) > MAX_CLAUSES:
                clauses = heapq.nsmallest(
                    MAX_CLAUSES,
                    clauses,
                    key=lambda clause: self.lexicon_model.predict_without_embedding(clause)[NEGATIVE_LABEL],
                )
            weights = dict.fromkeys(clauses, self.clause_weight)
            if 0 < len(text) <= MAX_FULL_TEXT_LENGTH:
                weights[text] = 1.0
            return [ClauseClassification(clause, self._predict(clause), weight) for clause, weight in weights.items()]
        except Exception as error:
            logger.error("The %s classifier failed (%s); using phrases alone.", self.name, type(error).__name__)
            return []

    def estimate_risk(self, text: str) -> float:
        """Return the highest positive-class probability of any clause, without embeddings. 0 if the model fails."""
        risk = 0.0
        with suppress(Exception):  # `classify_clauses` logs the same failure.
            for clause in set(iter_clauses(text)):
                time.sleep(0)  # Releases the GIL, so a long scan does not slow the threads that page.
                if " " in clause:
                    risk = max(risk, 1 - self.lexicon_model.predict_without_embedding(clause)[NEGATIVE_LABEL])
        return risk

    def find_supported_labels(self, words: str) -> set[str]:
        """Return the labels with lexical evidence in `words`, an output of `normalize_for_rules`."""
        return self._match_evidence(self._ignored.sub("_", words))

    def _match_evidence(self, words: str) -> set[str]:
        return self._extract_features(words).intersection(self._data["evidence"])

    def _predict(self, text: str) -> dict[str, float]:
        first, words = self.lexicon_model.predict(text), normalize_for_rules(text)
        if self._ignored.search(words) and self._match_evidence(words) and not self.find_supported_labels(words):
            return first  # The only evidence is negated or has another sense, which `ngram_model` cannot detect.
        second = self.ngram_model.predict(text)
        return {label: (first[label] + second[label]) / 2 for label in first}

    def _extract_features(self, words: str) -> set[str]:
        subjects, manners, tones = (
            [name for name, family in group.items() if family.search(words)] for group in self._families
        )
        features = {*subjects, *manners, *_combine_features(subjects, manners)}
        labels = [label for label, expected in self._data["evidence"].items() if not features.isdisjoint(expected)]
        results = [*labels, "evidence" if labels else "no evidence"]
        return {*features, *results, *tones, *_combine_features(results, tones or ["plainly"])}

    @cached_property
    def _data(self) -> dict[str, Any]:
        return load_toml(DATA_DIRECTORY, f"{self.name}_features")

    @cached_property
    def _ignored(self) -> re.Pattern[str]:
        return compile_phrases(self._data["ignored"])

    @cached_property
    def _families(self) -> list[dict[str, re.Pattern[str]]]:
        groups = (self._data[key] for key in ("subjects", "manners", "tones"))
        return [{name: compile_phrases(words) for name, words in group.items()} for group in groups]


def _combine_features(left_features: list[str], right_features: list[str]) -> Iterator[str]:
    return map("+".join, product(left_features, right_features))
