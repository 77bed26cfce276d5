"""Accuracy baselines: keyword rules and the semantic-router library."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from semantic_router import IndexedRouter, Route
from semantic_router.encoders.base import DenseEncoder

from conversations.normalization import normalize_text
from dispatch.enums import EmergencyKind
from dispatch.nlp.classifier import TextClassifier, list_example_files
from dispatch.nlp.embeddings import embed_text
from dispatch.nlp.text import tokenize_text
from dispatch.safety.phrase_rules import DATA_DIRECTORY

EMERGENCY_PATTERN = re.compile(
    r"\b(gas|fire|smoke|flames?|carbon monoxide|co (alarm|detector)|flood\w*|burst|gushing|pouring|no heat|freezing"
    r"|spark\w*|shock\w*|burning|sewage|sewer|ambulance|unconscious|bleeding|not breathing|heart attack|break(ing)? in"
    r"|intruder|gun|911|emergency|fuego|humo|incendio|inund\w+)\b"
)
STOP_WORDS = set(
    tokenize_text("the and for with that this has have been was are not its still any there from you out wont cant")
)


class KeywordBaseline:
    name = "Keyword rules"
    thresholds = (1, 2, 3)

    def is_emergency(self, text: str) -> bool:
        return bool(EMERGENCY_PATTERN.search(normalize_text(text)))

    def find_closest(self, text: str, summaries: list[str]) -> tuple[int, float]:
        """Return the 1-based index of the summary that shares the most tokens with `text`, and the token count."""
        tokens = {word for word in tokenize_text(text) if len(word) > 2} - STOP_WORDS
        shared = [len(tokens & set(tokenize_text(summary))) for summary in summaries]
        return shared.index(max(shared)) + 1, max(shared)


class PropFlowEncoder(DenseEncoder):
    name: str = "propflow"

    def __call__(self, docs: list[Any]) -> list[list[float]]:
        return [vector.tolist() for doc in docs if (vector := embed_text(doc)) is not None]

    async def acall(self, docs: list[Any]) -> list[list[float]]:
        return self(docs)


@cache
def _build_safety_router() -> IndexedRouter:
    utterances = defaultdict(list)
    for text, label in TextClassifier("emergency", list_example_files(DATA_DIRECTORY / "emergency")).read_examples():
        utterances[label].append(text)
    return IndexedRouter(PropFlowEncoder(), [Route(name=name, utterances=texts) for name, texts in utterances.items()])


class SemanticRouterBaseline:
    """Uses PropFlow's embedding model and training examples, so that only the method differs."""

    name = "semantic-router"
    thresholds = tuple(step / 20 for step in range(4, 17))

    def is_emergency(self, text: str) -> bool:
        return _build_safety_router()(text).name in EmergencyKind.values

    def find_closest(self, text: str, summaries: list[str]) -> tuple[int, float]:
        routes = [Route(name=str(index), utterances=[summary]) for index, summary in enumerate(summaries, start=1)]
        choice = IndexedRouter(PropFlowEncoder(), routes)(text)
        return int(choice.name), choice.confidence
