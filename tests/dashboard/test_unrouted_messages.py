"""A message to an unknown number may still be an emergency."""

import pytest

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.models import Channel, Source
from dispatch.pipeline.process import process_message_synchronously
from dispatch.pipeline.unrouted import scan_unrouted_messages
from knowledge.portfolio.models import Person, Property, User

GAS_REPORT, UNKNOWN_PHONE, RESIDENT = "I smell gas in my kitchen", "+15125550170", "+15125550110"
WARNING = "may be an emergency"


def create_unrouted_message(sender, text):
    message = store_inbound_message(InboundPackage(Channel.SMS, Source.API, text, sender, "+15125550198", None, text))
    scan_unrouted_messages()
    message.refresh_from_db()
    return message


def test_admin_warning_is_shown_until_unrouted_emergency_is_routed(sign_in, juniper):
    admin = sign_in("admin")
    create_unrouted_message(UNKNOWN_PHONE, "What time do you open?")
    assert WARNING not in admin.get("/").text
    message = create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT)
    assert WARNING in admin.get("/").text and WARNING not in sign_in().get("/").text
    assert list(admin.get("/setup/strays/?emergencies").context["page"]) == [message]
    admin.post(f"/setup/strays/{message.pk}/", {"property": juniper.pk})
    assert WARNING not in admin.get("/").text


def test_resident_emergency_is_routed_to_home_property_and_paged(driver):
    assert create_unrouted_message(RESIDENT, "What time do you open?").conversation is None
    message = create_unrouted_message(RESIDENT, GAS_REPORT)
    process_message_synchronously(message)
    assert "911" in message.replies.get().body and "207" in driver.get_outbound_for("theo", kind="page")[0].body


@pytest.fixture
def alerts(driver):
    User.objects.create(username="owner", access="admin", person=Person.objects.get(key="grace"))
    return lambda: driver.get_outbound_for("grace", kind="page")


def test_admin_alert_omits_message_text(alerts):
    create_unrouted_message(UNKNOWN_PHONE, "What time do you open?")
    assert not alerts()
    create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT)
    [alert] = alerts()
    assert "/setup/strays/?emergencies" in alert.body and "gas" in alert.body and "kitchen" not in alert.body
    assert alert.conversation.channel == "sms"


def test_admin_alerts_are_rate_limited_while_unresolved(driver, alerts):
    for number in range(5):
        create_unrouted_message(f"+1512555017{number}", f"{GAS_REPORT} {number}")
    assert len(alerts()) == 1
    driver.advance_time(minutes=61)
    create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT)
    assert len(alerts()) == 2


def test_new_emergency_alerts_after_previous_is_dismissed(alerts, sign_in):
    message = create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT)
    sign_in("admin").post(f"/setup/strays/{message.pk}/dismiss/", {"reason": "A drill"})
    create_unrouted_message(UNKNOWN_PHONE, "The shed is on fire")
    assert len(alerts()) == 2


def test_emergency_is_routed_to_the_only_property(driver):
    Property.objects.exclude(slug="juniper").delete()
    process_message_synchronously(create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT))
    assert driver.get_outbound_for("theo", kind="page")


def test_dismissing_emergency_requires_confirmation_and_is_recorded(sign_in, juniper):
    admin, message = sign_in("admin"), create_unrouted_message(UNKNOWN_PHONE, GAS_REPORT)
    confirmation_url = admin.post(f"/setup/strays/{message.pk}/", {"dismiss": "1"}).url
    assert GAS_REPORT in admin.get(confirmation_url).text
    admin.post(confirmation_url, {"reason": ""})
    assert WARNING in admin.get("/").text
    admin.post(confirmation_url, {"reason": "Phoned them: another building"})
    admin.post(confirmation_url, {"reason": "Second submission"})
    assert WARNING not in admin.get("/").text
    html = admin.get("/setup/strays/").text
    assert (
        f"Dismissed by {admin.user.person}" in html and "another building" in html and "Second submission" not in html
    )
