"""How the local engine separates a status question from new information."""

import pytest

from dispatch.work.models import WorkOrder
from tests.local_engine.test_conversations_residents import build_order_specs

TEXTS_WITH_NEW_INFORMATION = [
    "any update on the dryer? it is getting worse",
    "WO-1001 has gotten worse",
    "any update, it won't even start now",
    "ETA? gate code changed to 4412",
    "when is someone coming? I'll be out of town after Thursday",
    "¿alguna novedad? ahora hace mucho ruido",
]


@pytest.mark.parametrize("text", TEXTS_WITH_NEW_INFORMATION)
def test_news_beside_a_status_question_reaches_the_technician(driver, text):
    driver.create_records(work_orders=build_order_specs("Dryer won't heat"))
    driver.send_message("bill", text)
    assert WorkOrder.objects.get().events.filter(text=text).exists()
    assert text in driver.get_outbound_for("hector")[-1].body


@pytest.mark.parametrize("text", ["any news on the dryer?", "hi, just checking on WO-1001, thanks", "¿alguna novedad?"])
def test_only_asking_is_kept_on_the_timeline_and_texts_nobody(driver, text):
    driver.create_records(work_orders=build_order_specs("Dryer won't heat"))
    assert "WO-1001" in driver.send_message("bill", text).reply
    assert WorkOrder.objects.get().events.filter(text=text).exists()
    assert not driver.get_outbound_for("hector")
