"""Restricted topics: subjects that Clara always hands off, regardless of the stored knowledge."""

import re
from enum import StrEnum
from functools import cache

from dispatch.safety.clause_classifier import ClauseClassifier
from dispatch.safety.phrase_rules import DATA_DIRECTORY, compile_phrases, match_phrase_rules, normalize_for_rules
from knowledge.data_files import load_toml

topic_classifier = ClauseClassifier("restricted_topics", clause_weight=0.75)

TOPIC_THRESHOLD = 0.39  # Below 0.5, so one confident model of the two is enough.
NO_EVIDENCE_THRESHOLD = 0.56  # Without lexical evidence, one model alone is not enough.


class RestrictedTopic(StrEnum):
    ASSISTANCE = "assistance"
    QUALIFICATION = "qualification"
    FAIR_HOUSING = "fair_housing"
    NEIGHBORHOOD = "neighborhood"


def detect_restricted_topic(text: str) -> RestrictedTopic | None:
    text = _remove_incidental_mentions(text)
    if named := match_restricted_phrases(text):
        return named
    threshold = (
        TOPIC_THRESHOLD if topic_classifier.find_supported_labels(normalize_for_rules(text)) else NO_EVIDENCE_THRESHOLD
    )
    likely = (
        classification
        for classification in topic_classifier.classify_clauses(text)
        if classification.get_probability(*RestrictedTopic) >= threshold
    )
    return next((max(RestrictedTopic, key=classification.get_probability) for classification in likely), None)


def match_restricted_phrases(text: str) -> RestrictedTopic | None:
    """Apply only the phrase rules, for a text that may be just a name or a time."""
    return next(map(RestrictedTopic, match_phrase_rules("restricted_topics", normalize_for_rules(text)).sure), None)


def _remove_incidental_mentions(text: str) -> str:
    """Remove self-descriptions from an ordinary question, as in "I'm a single mom, what's the deposit?"."""
    ordinary, groups = _compile_incidental_patterns()
    remaining_text = words = normalize_for_rules(text)
    if ordinary.search(words):
        for mentions, unless in groups:
            remaining_text = remaining_text if unless.search(words) else mentions.sub("", remaining_text)
    return text if remaining_text == words else remaining_text.strip(" ,.")


@cache
def _compile_incidental_patterns() -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], re.Pattern[str]]]]:
    data = load_toml(DATA_DIRECTORY, "incidental_mentions")
    return compile_phrases(data["ordinary"]), [
        (compile_phrases(group["mentions"]), compile_phrases(data["unless"] + group["unless"]))
        for group in data["groups"].values()
    ]
