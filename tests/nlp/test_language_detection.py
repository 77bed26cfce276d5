import pytest

from dispatch.nlp import language_detection
from dispatch.nlp.language_detection import detect_foreign_language, detect_language


@pytest.mark.parametrize(
    "text", ["¿Aceptan mascotas?", "mi sink esta goteando", "gracias", "Sí", "NO HAY AGUA CALIENTE"]
)
def test_spanish_is_recognised(text):
    assert detect_language(text) == "es"


@pytest.mark.parametrize(
    "text", ["no hot water", "thanks", "I'm Ana de la Cruz", "moving from Los Angeles", "y not today"]
)
def test_english_is_recognised(text):
    assert detect_language(text, default="es") == "en"


@pytest.mark.parametrize("default", ["en", "es"])
@pytest.mark.parametrize("text", ["ok", "204", "no", "", "👍", "Ana de la Cruz"])
def test_text_without_marker_words_uses_default_language(text, default):
    assert detect_language(text, default) == default


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "请问房租什么时候交"),
        ("zh", "我住在204，冰箱不制冷"),
        ("ko", "주차비가 얼마인가요?"),
        ("ar", "متى يفتح المكتب؟"),
        ("ru", "Когда придёт мастер?"),
        ("ja", "エアコンが動きません"),
        ("hi", "मेरा दरवाज़ा बंद नहीं हो रहा है"),
        ("vi", "Tủ lạnh nhà tôi bị hư, mai có ai đến sửa không?"),
        ("vi", "toi muon hoi ve tien thue nha"),
        ("vi", "Đây là căn hộ của mẹ em"),
        ("tl", "Magkano po ang upa sa isang buwan?"),
        ("tl", "barado yung lababo namin"),
        ("fr", "La porte de la cuisine ne ferme pas"),
        ("fr", "Je voudrais visiter un deux-pièces samedi"),
        ("pt", "A pia da cozinha está entupida desde ontem"),
        ("pt", "quanto custa o aluguel"),
        ("ht", "Frijidè a pa mache depi yè swa"),
        ("ht", "konbyen lwaye a ye"),
        ("de", "Die Waschmaschine ist seit gestern kaputt"),
        ("pl", "Kiedy ktoś przyjdzie naprawić zlew?"),
        ("sw", "Mlango wangu haufungi tangu jana usiku"),
    ],
)
def test_foreign_language_is_detected_and_is_not_spanish(language, text):
    assert (detect_foreign_language(text), detect_language(text)) == (language, "en")


@pytest.mark.parametrize(
    "text",
    [
        *("Nguyen Van Minh apt 4B", "Jean-Pierre Baptiste, unit 12", "Trần Thị Hồng 204", "tran thi minh anh 204"),
        *("OLUWASEUN ADEBAYO OKONKWO 3C", "this is 王伟 in 204, my sink leaks", "giuseppe di napoli unit 7"),
        *("toliet brokn pls halp", "garbage disposal jammed", "frige nt coolin agn", "bldg C apt 14B", "WO-1015"),
        *("el lavabo gotea", "se descompuso el boiler", "ke onda kuando bienen", "persiana rota recamara principal"),
        *("hahaha lol omg okkk", r"¯\_(ツ)_/¯", "𝓽𝓱𝓪𝓷𝓴𝓼", "https://example.com/fr/je-suis-ici", "", "👍"),
    ],
)
def test_names_typos_and_labels_are_not_foreign(text):
    assert detect_foreign_language(text) is None


def test_model_failure_falls_back_to_scripts_and_marker_words(monkeypatch):
    monkeypatch.setattr(language_detection, "_load_model", lambda: 1 / 0)
    texts = ["请问房租什么时候交", "konbyen lwaye a ye", "ke onda kuando bienen"]
    assert [detect_foreign_language(text) for text in texts] == ["und", "ht", None]
