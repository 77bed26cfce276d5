"""A text classifier over embeddings and n-grams, trained from example files on first use and cached on disk."""

import ast
import hashlib
import math
import os
import re
import threading
import tomllib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from django.conf import settings
from filelock import FileLock

from dispatch.nlp.embeddings import MAX_CHARACTERS, Vector, embed_text, get_embedder
from dispatch.nlp.text import tokenize_text

STATE_PREFIX = re.compile(r"\[([a-z_ ]+)\] ")


def extract_ngrams(text: str) -> set[str]:
    """Return word unigrams and bigrams, plus character 3-grams and 4-grams, which tolerate typos."""
    tokens = tokenize_text(text[:MAX_CHARACTERS])
    delimited = ["^", *tokens, "?" if text.rstrip().endswith("?") else "$"]
    ngrams = {f"{first}_{second}" for first, second in pairwise(delimited)}
    for token in tokens:
        padded = f" {token} "
        ngrams.add(padded)
        ngrams.update(padded[start : start + size] for size in (3, 4) for start in range(len(padded) - size + 1))
    return ngrams


def parse_example_line(line: str) -> tuple[str, list[str]]:
    """Return the text and the state features of one line of an example file."""
    match = STATE_PREFIX.match(line)
    return (line[match.end() :], match[1].split()) if match else (line, [])


def list_example_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.txt"))


def serialize_source(path: Path) -> str:
    """Return the content of a Python or TOML file without its comments, docstrings and formatting."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".toml":
        return repr(tomllib.loads(source))
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


@dataclass(frozen=True)
class BinaryFeatures:
    """Caller-defined boolean features, such as lexicon matches."""

    extractor: Callable[[str], set[str]] = lambda text: set()
    sources: Sequence[Path] = ()  # The Python and TOML files that `extractor` depends on; part of the cache key.
    scale: float = 0.5

    def extract_names(self, text: str, state: Collection[str]) -> set[str]:
        """Return the text's feature names and the state's, prefixed so that none collides with an n-gram."""
        return {f"#{name}" for name in self.extractor(text)} | {f"@{name}" for name in state}


NO_FEATURES = BinaryFeatures()


@dataclass(frozen=True)
class Weights:
    """A fitted model as NumPy arrays, so that prediction needs neither scikit-learn nor pickle."""

    labels: list[str]
    feature_indexes: dict[str, int]
    idf: Vector
    feature_weights: Vector
    embedding_weights: Vector
    bias: Vector


class TextClassifier:
    """Multinomial logistic regression. `name` prefixes the cache file.

    Each of `example_files` has one example per line and is named `LABEL.txt` or `LABEL.anything.txt`.
    Several files may share a label. A line may start with conversation state features: `[resident order] text`.
    """

    def __init__(
        self,
        name: str,
        example_files: Sequence[Path],
        *,
        inverse_regularization: float = 20.0,
        embedding_scale: float = 1.0,
        features: BinaryFeatures = NO_FEATURES,
        balanced: bool = True,
    ) -> None:
        self.name = name
        self.example_files = example_files
        self.features = features
        self.class_weight = "balanced" if balanced else None
        self.inverse_regularization = inverse_regularization
        self.embedding_scale = embedding_scale
        # Keyed by whether the embedding model is available. Training one variant does not block the other.
        self._weights: dict[bool, Weights] = {}
        self._locks = {False: threading.Lock(), True: threading.Lock()}

    def predict(self, text: str, state: Collection[str] = ()) -> dict[str, float]:
        """Return each label's probability, in descending order."""
        return self._compute_probabilities(text, embed_text(text), state)

    def predict_without_embedding(self, text: str) -> dict[str, float]:
        """Approximate `predict` cheaply, to select which of many texts to embed."""
        return self._compute_probabilities(text, None)

    def _compute_probabilities(self, text: str, vector: Vector | None, state: Collection[str] = ()) -> dict[str, float]:
        weights = self.load_weights()
        indexes = weights.feature_indexes
        ngram_rows = [indexes[ngram] for ngram in extract_ngrams(text) if ngram in indexes]
        scores = weights.bias.copy()
        if ngram_rows:
            idf = weights.idf[ngram_rows]
            scores += idf @ weights.feature_weights[ngram_rows] / math.sqrt(idf @ idf)
        feature_rows = [indexes[name] for name in sorted(self.features.extract_names(text, state)) if name in indexes]
        scores += weights.feature_weights[feature_rows].sum(axis=0)
        if vector is not None:
            scores += vector @ weights.embedding_weights
        exponentials = np.exp(scores - scores.max())
        probabilities = (exponentials / exponentials.sum()).tolist()
        return dict(sorted(zip(weights.labels, probabilities, strict=True), key=lambda pair: -pair[1]))

    def read_examples(self) -> list[tuple[str, str]]:
        """Return (line, label) pairs."""
        return [
            (line.strip(), path.name.split(".")[0])
            for path in self.example_files
            for line in path.read_text(encoding="utf-8").splitlines()
            if line.strip() and not line.startswith("# ")
        ]

    def load_weights(self) -> Weights:
        has_embedder = get_embedder() is not None
        with self._locks[has_embedder]:
            if has_embedder not in self._weights:
                self._weights[has_embedder] = self._read_or_train(has_embedder)
            return self._weights[has_embedder]

    def _read_or_train(self, has_embedder: bool) -> Weights:
        examples = self.read_examples()
        parameters = (self.inverse_regularization, self.embedding_scale, self.features.scale, self.class_weight)
        sources = [serialize_source(path) for path in (Path(__file__), *self.features.sources)]
        cache_key = repr((examples, parameters, has_embedder and settings.EMBEDDING_MODEL, sources))
        digest = hashlib.sha256(cache_key.encode()).hexdigest()[:16]
        path = settings.CACHE_DIR / "classifiers" / f"{self.name}-{digest}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                self._train(examples, path)
        with np.load(path) as saved:
            indexes = {name: index for index, name in enumerate(saved["features"].tobytes().decode().split("\n"))}
            arrays = {name: saved[name] for name in ("idf", "feature_weights", "embedding_weights", "bias")}
            return Weights(labels=saved["labels"].tolist(), feature_indexes=indexes, **arrays)

    def _train(self, examples: list[tuple[str, str]], path: Path) -> None:
        from scipy import sparse
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        lines, labels = zip(*examples, strict=True)
        parsed = [parse_example_line(line) for line in lines]
        texts = [text for text, _ in parsed]
        vectorizer = TfidfVectorizer(analyzer=extract_ngrams, min_df=2, dtype=np.float32)
        matrix = vectorizer.fit_transform(texts)
        names_by_example = [self.features.extract_names(text, state) for text, state in parsed]
        names = sorted(set().union(*names_by_example))
        indicators = np.array([[name in present for name in names] for present in names_by_example], dtype=np.float32)
        matrix = sparse.hstack([matrix, sparse.csr_array(indicators * self.features.scale)], format="csr")
        feature_count = matrix.shape[1]
        if embedder := get_embedder():
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                vectors = np.array(list(pool.map(embedder.encode_text, texts)))
            matrix = sparse.hstack([matrix, vectors * self.embedding_scale], format="csr")
        model = LogisticRegression(alpha=1 / self.inverse_regularization, class_weight=self.class_weight, max_iter=200)
        model.fit(matrix, labels)
        coefficients, bias = model.coef_.T, model.intercept_
        if len(model.classes_) == 2:  # scikit-learn keeps one column for two classes.
            coefficients, bias = np.hstack([coefficients * 0, coefficients]), np.hstack([0, bias])
        coefficients[len(vectorizer.idf_) : feature_count] *= self.features.scale
        partial_path = path.with_suffix(".partial.npz")
        np.savez(
            partial_path,
            labels=model.classes_,
            features=np.frombuffer("\n".join([*vectorizer.get_feature_names_out(), *names]).encode(), dtype=np.uint8),
            idf=vectorizer.idf_.astype(np.float32),
            feature_weights=np.ascontiguousarray(coefficients[:feature_count], dtype=np.float32),
            embedding_weights=(coefficients[feature_count:] * self.embedding_scale).astype(np.float32),
            bias=bias.astype(np.float32),
        )
        partial_path.rename(path)
