import re

import pytest

from dispatch.enums import EmergencyKind
from dispatch.safety.instructions import (
    get_conditional_instructions,
    get_emergency_instructions,
    get_urgent_instructions,
)
from knowledge.portfolio.models import UrgentKind

INSTRUCTION_CASES = [
    *(
        (wording, kind)
        for wording in (get_emergency_instructions, get_conditional_instructions)
        for kind in EmergencyKind
    ),
    *((get_urgent_instructions, kind) for kind in UrgentKind),
]


@pytest.mark.parametrize(("wording", "kind"), INSTRUCTION_CASES)
def test_instructions_are_short_gsm_7_and_contain_no_promise(wording, kind):
    english, spanish = wording(kind, "en"), wording(kind, "es")
    assert english != spanish
    for text in (english, spanish):
        assert re.fullmatch(r"[A-Za-z0-9éñ ,.]{20,170}", text)  # GSM-7, and no question.
        assert not re.search("on the way|en camino", text)


def test_gas_instruction_starts_with_evacuation():
    assert re.match(r"Leave now.*switches.*911 from outside", get_emergency_instructions(EmergencyKind.GAS, "en"))


def test_another_language_gets_english():
    assert get_emergency_instructions(EmergencyKind.FIRE, "fr") == get_emergency_instructions(EmergencyKind.FIRE, "en")
