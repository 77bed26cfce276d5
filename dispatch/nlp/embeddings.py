"""Sentence embeddings from a small ONNX model."""

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from conversations.normalization import normalize_text

logger = logging.getLogger(__name__)
Vector = NDArray[np.float32]
MODEL_FILE = "onnx/model_quantized.onnx"
# The classifier thresholds were tuned on this commit. Any other model is downloaded from its default branch.
PINNED_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
MAX_CHARACTERS = 1000  # The tokenizer keeps 128 tokens, so callers split long text.


class Embedder:
    def __init__(self, model: str) -> None:
        # Imported here so that web processes, which never embed, stay small and start quickly.
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Worker threads provide the parallelism.
        self.tokenizer = Tokenizer.from_file(_resolve_model_file(model, "tokenizer.json")).compile()
        self.session = onnxruntime.InferenceSession(_resolve_model_file(model, MODEL_FILE), options)

    def encode_text(self, text: str) -> Vector:
        """Return a unit vector. Recent results are cached, so all classifiers share one model run per text."""
        return _run_model_cached(self, normalize_text(text[:MAX_CHARACTERS]))

    def run_model(self, text: str) -> Vector:
        """Encode one text at a time, because the output of an int8 model depends on the rest of the batch."""
        ids = np.array([self.tokenizer.encode(text[:MAX_CHARACTERS], padding=None).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self.session.run(None, inputs)[0][0].mean(axis=0)
        return pooled / np.linalg.norm(pooled)


_embedders: dict[str, Embedder | None] = {}  # By model name. None records a failed load.
_load_lock = threading.Lock()
_pending_embedder: ContextVar[Embedder | None] = ContextVar("pending_embedder", default=None)


@lru_cache(maxsize=4096)
def _run_model_cached(embedder: Embedder, text: str) -> Vector:
    return embedder.run_model(text)


def _resolve_model_file(model: str, filename: str) -> str:
    """`model` is a directory or a Hugging Face id. A file already in the cache is used without a network request."""
    cache_directory = settings.CACHE_DIR / "models" / model
    for directory in (Path(model), cache_directory):
        if (directory / filename).is_file():
            return str(directory / filename)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, filename, revision=PINNED_REVISIONS.get(model), local_dir=cache_directory)


def _load_embedder(model: str) -> Embedder | None:
    try:
        return Embedder(model)
    except Exception as error:
        logger.warning("EMBEDDING_MODEL did not load (%s); classifying without embeddings.", type(error).__name__)
        return None


def get_embedder() -> Embedder | None:
    """Return the configured model, or None if it failed to load. The first call blocks during the download."""
    if pending := _pending_embedder.get():
        return pending
    model = settings.EMBEDDING_MODEL
    with _load_lock:
        if model not in _embedders:
            _embedders[model] = _load_embedder(model)
        return _embedders[model]


def reload_embedder(prepare: Callable[[], None]) -> bool:
    """Try again to load the model, and return whether it loaded.

    Only this thread sees the model until `prepare` returns, so other threads never wait for the retraining.
    """
    if (embedder := _load_embedder(settings.EMBEDDING_MODEL)) is None:
        return False
    with _pending_embedder.set(embedder):
        prepare()
    _embedders[settings.EMBEDDING_MODEL] = embedder
    return True


def embed_text(text: str) -> Vector | None:
    """Return a unit vector, or None if the model is unavailable."""
    embedder = get_embedder()
    return embedder.encode_text(text) if embedder else None
