import unicodedata

import pytest

from dispatch.safety.emergency_detection import detect_emergency
from dispatch.safety.foreign_phrases import get_foreign_instruction, match_foreign_emergency
from dispatch.safety.long_text import detect_emergency_in_windows

KINDS = ["gas", "fire", "carbon_monoxide", "medical", "security", "electrical", "sewage", "flood", "no_heat"]
# One text for each of KINDS, in order.
EMERGENCIES = {
    "zh": [
        *("家里有很重的煤气味道", "廚房著火了快來", "一氧化碳报警器一直在响", "我爸爸倒在地上没有反应"),
        *("有个陌生人在撬我家的门", "卧室的插座在冒火花", "马桶的脏水从浴缸倒灌上来", "卫生间水管爆了"),
        "屋里很冷，暖气从昨晚就不热",
    ],
    "vi": [
        *("Trong bếp nồng nặc mùi gas", "Nhà bếp đang cháy, mau lên", "Máy báo khí CO kêu liên tục"),
        *("Mẹ tôi ngã và bất tỉnh", "Có người đang cố phá cửa nhà tôi", "Ổ cắm trong phòng ngủ tóe lửa"),
        *("Nước cống trào lên bồn tắm", "Ống nước bị vỡ, nước chảy khắp nhà", "Máy sưởi không chạy, lạnh quá"),
    ],
    "ko": [
        *("부엌에서 가스 냄새가 심하게 나요", "옆집에 불이 났어요", "일산화탄소 경보기가 계속 울려요"),
        *("할머니가 숨을 안 쉬세요", "모르는 사람이 문을 부수고 있어요", "콘센트에서 불꽃이 튀어요"),
        *("욕조로 하수가 역류해요", "천장 배관이 터졌어요", "보일러가 작동을 안 해요 너무 추워요"),
    ],
    "tl": [
        *("Amoy gas po dito sa kusina", "May sunog sa kabilang unit!", "Tumutunog po yung carbon monoxide alarm"),
        *("Hindi na po humihinga si lolo", "May taong pilit na pumapasok sa bahay", "Umuusok po ang saksakan"),
        *("Umaapaw ang dumi galing sa inidoro", "Pumutok ang tubo sa banyo", "Wala po kaming heater, ang lamig"),
    ],
    "ar": [
        *("هناك رائحة غاز قوية في الشقة", "المطبخ يحترق ساعدونا", "جهاز أول أكسيد الكربون يصفر"),
        *("أمي فقدت الوعي", "شخص يحاول كسر الباب", "يخرج شرار من المقبس", "مياه المجاري تطفح في الحمام"),
        *("انفجرت ماسورة المياه", "التدفئة لا تعمل والجو بارد جداً"),
    ],
    "ru": [
        *("В подъезде сильно пахнет газом", "У нас на кухне пожар!", "Сработал датчик угарного газа"),
        *("Муж упал и не дышит", "Кто-то ломится в дверь", "Розетка искрит и трещит", "Из ванны лезет канализация"),
        *("Трубу прорвало, всё в воде", "Второй день нет отопления"),
    ],
    "fr": [
        *(
            "Ça sent très fort le gaz chez moi",
            "Ma cuisine est en feu",
            "Le détecteur de monoxyde n'arrête pas de sonner",
        ),
        *("Mon père ne respire plus", "Quelqu'un essaie d'entrer chez moi", "La prise du salon fait des étincelles"),
        *("Les égouts remontent dans la douche", "Un tuyau a éclaté sous l'évier", "On n'a plus de chauffage"),
    ],
    "pt": [
        *("Tem um cheiro forte de gás aqui", "O fogão está pegando fogo", "O alarme de monóxido está apitando"),
        *("Minha avó desmaiou na sala", "Arrombaram a minha porta", "A tomada está soltando faíscas"),
        *("O esgoto está voltando pelo ralo", "Estourou um cano no banheiro", "Estamos sem aquecimento, muito frio"),
    ],
    "ht": [
        *("Mwen pran yon gwo sant gaz nan kizin nan", "Kay la pran dife", "Alam monoksid la ap sonnen"),
        *("Manman m pa ka respire", "Gen yon moun k ap fòse pòt la", "Priz la ap fè etensèl"),
        *("Dlo egou ap monte nan basen an", "Tiyo a pete nan twalèt la", "Chofaj la pa mache, nou frèt"),
    ],
}
NON_EMERGENCIES = [
    *("没有闻到煤气味，只是炉子打不着火", "暖气费包括在房租里吗", "烟雾报警器要换电池", "如果着火了怎么办"),
    *("Vòi nước bị chảy nhỏ giọt", "Bóng đèn nhà tắm bị cháy", "may giat khong chay", "Không có mùi gas"),
    *("화장실 불이 나갔어요", "가스 냄새는 안 나요", "화재 보험이 필요한가요", "난방비는 얼마예요"),
    *("Wala pong amoy gas", "Sira ang water heater", "Magkano ang bayad sa gas?"),
    *("لا توجد رائحة غاز", "أين طفاية الحريق؟", "هل الغاز مشمول في الإيجار؟"),
    *("Газом не пахнет, просто плита не включается", "На кухне не горит свет", "Нужна страховка от пожара?"),
    *("Il n'y a pas d'odeur de gaz", "Le détecteur de fumée bipe", "Le chauffage est-il compris ?"),
    *("Não tem cheiro de gás", "O aquecedor de água não funciona", "Pa gen dife", "Konbyen chofaj la koute?"),
    *(
        "a man is fixing the gas meter",
        "I sent the gaz bill",
        "hay una fuga de gas",
        "estoy intentando entrar al portal",
    ),
]


def remove_diacritics(text):
    decomposed = unicodedata.normalize("NFD", text.replace("đ", "d"))
    return unicodedata.normalize("NFC", "".join(each for each in decomposed if not unicodedata.combining(each)))


@pytest.mark.parametrize(
    ("language", "kind", "text"),
    [(language, *case) for language, texts in EMERGENCIES.items() for case in zip(KINDS, texts, strict=True)],
)
def test_each_kind_is_detected_with_and_without_diacritics(language, kind, text):
    for variant in (text, remove_diacritics(text), text.upper()):
        screening = detect_emergency(variant, use_classifier=False)
        assert (screening.level, screening.kind) == ("sure", kind)
        assert match_foreign_emergency(variant).language == language
        assert "911" in get_foreign_instruction(variant)


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("fire", ["Khói bay ra từ phòng bên cạnh", "복도에 연기가 많아요", "Из соседней квартиры идёт дым"]),
        ("flood", ["水从天花板一直往下流", "L'eau coule du plafond sans arrêt", "Dlo ap koule soti nan plafon an"]),
        ("security", ["may nagnanakaw sa bahay", "Tem um homem armado no corredor", "В квартиру кто-то залез"]),
    ],
)
def test_a_description_that_does_not_name_the_emergency_is_detected(kind, texts):
    assert [detect_emergency(text, use_classifier=False).kind for text in texts] == [kind] * len(texts)


@pytest.mark.parametrize("text", NON_EMERGENCIES)
def test_negations_lookalikes_and_supported_languages_do_not_match(text):
    assert match_foreign_emergency(text) is None


def test_emergency_is_detected_in_a_long_text():
    padding = "请问房租什么时候交。 " * 2000
    assert detect_emergency_in_windows(f"{padding}厨房着火了。 {padding}")[0].kind == "fire"
