"""Work orders, turnovers and tours."""

from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.utils import timezone

from dispatch.work.models import FiledPhoto, Tour, Turnover, TurnoverNote, WorkOrder
from dispatch.work.tours import book_tour
from knowledge.portfolio.models import Person, Unit
from propflow.dashboard.work_orders.listing import WorkOrderFilter
from tests.dashboard.helpers import HTMX_HEADERS, get_toast_texts

REPAIR_REQUEST = "the cabinet door in my kitchen fell off"
NEW_ORDER_FORM_DATA = {
    "description": "Gate is stuck",
    "category": "grounds",
    "priority": "routine",
    "may_enter": "unknown",
}


def get_person_id(key):
    return Person.objects.get(key=key).pk


def create_work_orders(driver, *orders):
    rows = [
        {"number": 2001 + index, "property": "juniper", "summary": "Sink", **fields}
        for index, fields in enumerate(orders)
    ]
    driver.create_records(work_orders=rows)


def list_work_order_ids(client, **query):
    return [order.pk for order in client.get("/work-orders/", query).context["page"]]


def test_new_order_accepts_only_own_property_units_and_people(driver, sign_in):
    client = sign_in("staff")
    invalid_response = client.post(
        "/work-orders/new/",
        NEW_ORDER_FORM_DATA | {"unit": Unit.objects.get(number="1C").pk, "assignee": get_person_id("ivy")},
    )
    assert set(invalid_response.context["form"].errors) == {"unit", "assignee"}
    assert (
        client.post("/work-orders/new/", NEW_ORDER_FORM_DATA | {"assignee": get_person_id("hector")}).url
        == "/work-orders/1001/"
    )
    assert WorkOrder.objects.get().assignee.key == "hector"


def test_user_with_several_properties_must_select_accessible_one(portfolio, sign_in, other_property):
    client = sign_in()
    client.user.extra_properties.add(portfolio["alder"])
    for query in ("", f"?property={other_property.pk}"):
        assert list(client.post(f"/work-orders/new/{query}", NEW_ORDER_FORM_DATA).context["form"].fields) == [
            "property"
        ]
    client.post(f"/work-orders/new/?property={portfolio['alder'].pk}", NEW_ORDER_FORM_DATA)
    assert WorkOrder.objects.get().property == portfolio["alder"]


@pytest.mark.parametrize("priority", ["urgent", "emergency"])
def test_urgent_or_emergency_priority_notifies_on_call_once(driver, sign_in, priority):
    create_work_orders(driver, {})
    client = sign_in()
    for _ in range(2):
        client.post("/work-orders/2001/priority/", {"priority": priority}, headers=HTMX_HEADERS)
    client.post("/work-orders/new/", NEW_ORDER_FORM_DATA | {"priority": priority})
    first, second = driver.get_outbound_for("theo")
    assert "WO-2001" in first.body and "WO-2002" in second.body


@pytest.mark.parametrize("initial_priority", ["routine", "urgent"])
def test_reported_order_raised_to_emergency_pages_until_acknowledged(driver, sign_in, initial_priority):
    driver.send_message("tasha", REPAIR_REQUEST)
    WorkOrder.objects.update(priority=initial_priority)
    sign_in().post("/work-orders/1001/priority/", {"priority": "emergency"}, headers=HTMX_HEADERS)
    assert "cabinet door" in driver.get_outbound_for("theo", kind="page")[0].body
    assert driver.get_outbound_for("grace", kind="page", status="queued")
    assert driver.send_message("theo", "ACK").decision.reason == "page_acknowledged"
    assert not driver.get_outbound_for("grace", kind="page", status="queued")


@pytest.mark.parametrize("priority", ["emergency", "routine"])
def test_staff_created_emergency_escalates_until_acknowledged(driver, sign_in, priority):
    client = sign_in()
    client.post("/work-orders/new/", NEW_ORDER_FORM_DATA | {"priority": priority})
    client.post("/work-orders/1001/priority/", {"priority": "emergency"}, headers=HTMX_HEADERS)
    [page] = driver.get_outbound_for("theo", kind="page", not_before__lte=timezone.now())
    assert "Gate is stuck" in page.body and "ACK" in page.body
    assert not driver.get_outbound_for("grace", kind="page", not_before__lte=timezone.now())
    assert driver.get_outbound_for("grace", kind="page", status="queued")
    for path in ("/", "/emergencies/", f"/emergencies/{page.about_id}/"):
        assert "Gate is stuck" in client.get(path).text
    assert page.about_id in [emergency.pk for emergency in client.get("/emergencies/?q=gate").context["page"].rows]
    assert driver.send_message("theo", "ACK").decision.reason == "page_acknowledged"
    assert not driver.get_outbound_for("grace", kind="page", status="queued")
    assert WorkOrder.objects.get().assignee.key == "theo"


def test_resident_update_on_staff_created_emergency_is_relayed_to_on_call(driver, sign_in):
    create_work_orders(driver, {"unit": "207", "reporter": "tasha"})
    sign_in().post("/work-orders/2001/priority/", {"priority": "emergency"}, headers=HTMX_HEADERS)
    driver.send_message("tasha", "WO-2001 is getting worse")
    update_text = driver.get_outbound_for("theo", kind="update")[-1].body
    assert "getting worse" in update_text and "Greer" in update_text


def test_edit_preserves_concurrent_changes_to_other_fields(driver, sign_in):
    create_work_orders(driver, {"unit": "207"})
    client = sign_in()
    form = client.get("/work-orders/2001/edit/").context["form"]
    form_data = {prefix + field.name: field.value() for field in form for prefix in ("", "initial-")}
    WorkOrder.objects.update(priority="urgent", may_enter=True)
    client.post("/work-orders/2001/edit/", form_data | {"summary": "Kitchen sink"})
    assert WorkOrder.objects.values_list("summary", "priority", "may_enter").get() == ("Kitchen sink", "urgent", True)


def test_status_transitions_are_recorded_in_timeline(driver, sign_in):
    reported, client = driver.send_message("tasha", REPAIR_REQUEST), sign_in("staff")
    client.post("/work-orders/1001/assign/", {"person": get_person_id("vic")})
    client.post("/work-orders/1001/note/", {"text": "Part ordered"})
    for action in ("close", "reopen", "cancel"):
        client.post(f"/work-orders/1001/do/{action}/")
    kinds = list(WorkOrder.objects.get().events.values_list("kind", flat=True))
    assert kinds == ["opened", "assigned", "note", "closed", "reopened", "cancelled"]
    page = client.get("/work-orders/1001/").text
    assert f"/conversations/{reported.message.conversation_id}/?message={reported.message.pk}" in page
    assert f"/decisions/{reported.message.trace_id}/" in page


def test_closed_order_rejects_changes_with_reason(driver, sign_in):
    create_work_orders(driver, {"status": "closed"})
    client = sign_in()
    assert "WO-2001 is closed now" in client.post("/work-orders/2001/do/cancel/").text
    response = client.post("/work-orders/2001/priority/", {"priority": "urgent"}, headers=HTMX_HEADERS)
    assert get_toast_texts(response) == ["WO-2001 is closed now, so nothing was changed."]


def test_merged_order_redirects_to_target(driver, sign_in):
    driver.send_message("tasha", REPAIR_REQUEST, images=1)
    create_work_orders(driver, {"unit": "207"}, {"unit": "118"})
    client = sign_in()
    assert "Select a valid choice" in client.post("/work-orders/1001/merge/", {"into": 2002}).text
    client.post("/work-orders/1001/merge/", {"into": 2001})
    assert client.get("/work-orders/1001/").url == "/work-orders/2001/"
    assert FiledPhoto.objects.get().order_id == 2001


def test_filters_apply_to_list_and_export(driver, sign_in):
    create_work_orders(
        driver, {"summary": "=1+1 fan", "assignee": "vic"}, {}, {"status": "closed"}, {"property": "alder"}
    )
    WorkOrder.objects.filter(pk=2001).update(priority="urgent")
    client = sign_in()
    assert list_work_order_ids(client) == [2001, 2002]
    assert list_work_order_ids(client, assignee="nobody") == list_work_order_ids(client, q="wo-2002") == [2002]
    assert list_work_order_ids(client, tab="pressing") == list_work_order_ids(client, q="marchetti") == [2001]
    assert list_work_order_ids(client, tab="ended") == [2003]
    assert list_work_order_ids(client, priority="soonish") == list_work_order_ids(client, q="2004") == []
    juniper = WorkOrder.objects.get(pk=2001).property_id
    assert f'<option value="{juniper}" selected>Juniper Court' in client.get(f"/work-orders/?property={juniper}").text
    rows = client.get("/work-orders/", {"q": "fan", "export": "csv"}).getvalue().decode().splitlines()
    assert [row.split(",")[:4] for row in rows[1:]] == [["WO-2001", "Juniper Court", "Common area", "'=1+1 fan"]]


def test_turnover_collects_photos_and_notes_until_complete(driver, sign_in):
    client = sign_in("staff")
    url = client.post(
        "/turnovers/new/", {"unit": Unit.objects.get(number="B14").pk, "walker": get_person_id("theo")}
    ).url
    assert "B14" in driver.get_outbound_for("theo")[0].body
    driver.send_message("theo", "Carpet is stained by the window", images=2)
    report = client.get(url)
    assert "Carpet is stained" in report.text
    assert len(report.context["photos"]) == 2
    assert "2 photos, 1 note" in client.get("/turnovers/").text
    client.post(f"{url}complete/", headers=HTMX_HEADERS)
    assert "nobody was texted" in client.post(f"{url}walker/", {"person": get_person_id("theo")}).text


def test_photo_moves_only_within_its_property(driver, sign_in):
    driver.create_records(turnovers=[{"property": "juniper", "unit": "B14"}])
    driver.send_message("theo", images=1)
    create_work_orders(driver, {}, {"property": "alder"})
    client, url = sign_in("admin"), f"/filed-photos/{FiledPhoto.objects.get().pk}/move/"
    assert "Select a valid choice" in client.post(url, {"place": "work_order:2002"}).text
    client.post(url, {"place": "work_order:2001"})
    assert FiledPhoto.objects.values_list("order", "turnover").get() == (2001, None)


def test_photo_is_accessible_at_property_where_it_is_attached(driver, portfolio, sign_in, other_property):
    driver.create_records(turnovers=[{"property": "alder", "unit": "2A"}])
    driver.send_message("grace", "2A", to="juniper", images=1)
    photo = FiledPhoto.objects.get(turnover__unit__number="2A").photo
    photo.status = "stored"
    photo.file.save("walk.jpg", ContentFile(b"picture"))
    assert sign_in(at=portfolio["alder"]).get(f"/photos/{photo.pk}/").getvalue() == b"picture"
    assert sign_in(at=other_property).get(f"/photos/{photo.pk}/").status_code == 404


def test_test_notes_and_photos_are_shown_only_with_test_data(driver, sign_in):
    driver.create_records(turnovers=[{"property": "juniper", "unit": "B14"}])
    driver.send_message("theo", "Carpet is stained by the window", images=1)
    TurnoverNote.objects.update(test=True)
    FiledPhoto.objects.update(test=True)
    client, url = sign_in(), f"/turnovers/{Turnover.objects.get().pk}/"
    assert "Carpet" not in client.get(url).text
    assert not client.get(url).context["photos"]
    assert "0 photos, 0 notes" in client.get("/turnovers/").text
    client.post("/test-data/", {"show_test": "on"})
    assert "Carpet" in client.get(url).text
    assert client.get(url).context["photos"]


@pytest.mark.parametrize(
    ("action", "status", "notice_count"), [("complete", "completed", 0), ("cancel", "cancelled", 1)]
)
def test_tour_host_is_assigned_and_tour_ends_once(driver, sign_in, action, status, notice_count):
    conversation = driver.send_message("+15125550190", "hello").message.conversation
    tour = book_tour(conversation, timezone.now() + timedelta(days=1), existing_tour=None, name="Sam", trace_id="")
    client, url = sign_in("staff"), f"/tours/{tour.pk}/"
    assert "Select a valid choice" in client.post(f"{url}host/", {"person": get_person_id("vic")}).text
    client.post(f"{url}host/", {"person": client.user.person_id})
    assert list(client.get("/tours/", {"host": "me"}).context["page"]) == [tour]
    for posted_action in (action, "cancel"):
        client.post(f"{url}do/{posted_action}/", headers=HTMX_HEADERS)
    assert Tour.objects.get().status == status
    assert conversation.outbound.filter(kind="update").count() == notice_count
    assert "Dana Whitlock hosts" in client.get(url).text


def test_search_resumes_past_window_and_export_is_unbounded(driver, sign_in, monkeypatch):
    monkeypatch.setattr(WorkOrderFilter, "search_window", 2)
    create_work_orders(driver, {"unit": "118"}, {"unit": "118", "summary": "Gate"}, {"unit": "118"})
    client = sign_in()
    assert list_work_order_ids(client, q="sink") == [2003]
    assert "start=2001" in client.get("/work-orders/", {"q": "sink"}).text
    assert list_work_order_ids(client, q="sink", start=2001) == [2001]
    assert "Search further back" not in client.get("/work-orders/", {"q": "sink", "start": 2001}).text
    assert client.get("/work-orders/", {"q": "sink", "export": "csv"}).getvalue().count(b"WO-") == 2
