"""Detects text about the sender's own situation, which stored facts cannot answer."""

from conversations.normalization import normalize_text
from dispatch.nlp.classifier import TextClassifier, list_example_files
from dispatch.reasoners.local.answers.data_files import DATA_DIRECTORY, compile_answer_pattern
from dispatch.reasoners.local.answers.topics import CLASSIFIER

PERSONAL_THRESHOLD = 0.5


class ScopeClassifier(TextClassifier):
    def read_examples(self) -> list[tuple[str, str]]:
        """Add each example of the topic classifier with the label "general"."""
        return [*super().read_examples(), *((text, "general") for text, _ in CLASSIFIER.read_examples())]


SCOPE_CLASSIFIER = ScopeClassifier("scope", list_example_files(DATA_DIRECTORY / "scope"), embedding_scale=1.5)


def is_personal(text: str) -> bool:
    """Whether `text` is a statement, a complaint, or a question about the sender's account or a current incident."""
    return SCOPE_CLASSIFIER.predict(text)["personal"] >= PERSONAL_THRESHOLD


def has_hardship(text: str) -> bool:
    return bool(compile_answer_pattern("hardship").search(normalize_text(text)))
