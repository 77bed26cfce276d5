"""Training and caching of `TextClassifier`."""

import pytest

from dispatch.nlp import embeddings
from dispatch.nlp.classifier import BinaryFeatures, TextClassifier

SOURCE = '"""Docstring."""\nLIMIT = 1  # Comment.\n'


@pytest.fixture
def predict_label(tmp_path, settings):
    embeddings.get_embedder()  # Loads the model before CACHE_DIR changes.
    settings.CACHE_DIR = tmp_path
    examples = {
        "a/pets.txt": "my dog\nmy cat",
        "b/pets.more.txt": "a parrot\nthe parrot",
        "b/rent.txt": "rent\nmy rent",
    }
    for name, content in examples.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)

    def train_and_predict(text, source=SOURCE):
        (tmp_path / "source.py").write_text(source)
        features = BinaryFeatures(sources=[tmp_path / "source.py"])
        classifier = TextClassifier("toy", [tmp_path / name for name in examples], features=features)
        return next(iter(classifier.predict(text)))

    return train_and_predict


@pytest.mark.filterwarnings("error")
def test_trains_without_warnings_on_files_from_several_directories(predict_label):
    assert [predict_label(text) for text in ("my dog", "the parrot", "rent")] == ["pets", "pets", "rent"]


@pytest.mark.parametrize(("source", "model_count"), [('"""Edited."""\n\nLIMIT = 1\n', 1), ("LIMIT = 2\n", 2)])
def test_only_a_code_change_retrains(predict_label, tmp_path, source, model_count):
    predict_label("rent")
    predict_label("rent", source)
    assert len(list(tmp_path.glob("classifiers/toy-*.npz"))) == model_count
