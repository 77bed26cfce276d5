"""Lexicon matches as binary features for the intent classifiers."""

from functools import cache
from pathlib import Path

from dispatch.nlp import data_files, entities, lexicon
from dispatch.nlp.classifier import BinaryFeatures
from dispatch.nlp.repair_details import is_question
from dispatch.nlp.text import tokenize_text
from dispatch.reasoners.local.patterns import DATA_DIRECTORY, compile_engine_pattern
from knowledge.data_files import load_toml

FEATURE_PATTERNS = frozenset({"fault", "follow_up", "separate", "entry_given", "entry_refused"})


@cache
def _load_feature_matchers() -> list[lexicon.PhraseMatcher]:
    return [lexicon.PhraseMatcher({name: phrases}) for name, phrases in load_toml(DATA_DIRECTORY, "features").items()]


def extract_features(text: str) -> set[str]:
    text = text[: lexicon.MAX_CHARACTERS]
    extracted = entities.extract_entities(text)
    tokens = tuple(map(lexicon.to_singular, tokenize_text(text)))
    features = {found.key for matcher in _load_feature_matchers() for found in matcher.find(tokens)}
    features |= {f"cue:{name}" for name in extracted.markers & FEATURE_PATTERNS}
    features |= {
        name for name in ("clock", "unit", "residency", "bare_name") if compile_engine_pattern(name).search(text)
    }
    flags = {
        "fixture": bool(extracted.fixture),
        "symptom": bool(extracted.symptoms),
        "room": bool(extracted.room),
        "faulty fixture": bool(extracted.fixture) and extracted.is_faulty,
        "no problem": not extracted.fixture and not extracted.is_faulty,
        "question": is_question(text),
        "short": len(tokens) <= 3,
    }
    return features | {name for name, is_set in flags.items() if is_set}


INTENT_FEATURES = BinaryFeatures(
    extractor=extract_features,
    sources=[
        *(data_files.DATA_DIRECTORY / f"{name}.toml" for name in ("fixtures", "problems", "not_typos")),
        *(DATA_DIRECTORY / f"{name}.toml" for name in ("features", "patterns")),
        *map(Path, (lexicon.__file__, entities.__file__, __file__)),
    ],
)
