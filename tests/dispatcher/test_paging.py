"""Delivery of pages and urgent notices."""

from django.utils import timezone

from conversations.models import Outbound
from dispatch.work import visits
from dispatch.work.models import Emergency, WorkOrder
from dispatch.work.timeline import ChangeSource
from knowledge.portfolio.models import Address, Person


def test_a_page_goes_by_email_where_texting_is_not_set_up(driver, settings):
    settings.SES_REGION = "us-east-1"
    Address.objects.create(person=Person.objects.get(key="theo"), value="on-call@example.com")
    driver.send_message("tasha", "I smell gas in my kitchen")
    assert driver.get_outbound_for("theo", kind="page")[0].conversation.channel == "email"


def test_report_after_finished_repair_is_paged_again(driver):
    driver.send_message("tasha", "I smell gas in my kitchen")
    driver.send_message("theo", "ack")
    visits.mark_order_done(WorkOrder.objects.get(), "Fixed", ChangeSource())
    driver.send_message("bill", "I smell gas in my kitchen")
    assert Emergency.objects.filter(acknowledged_at=None, joins=None).count() == 1
    assert len(driver.get_outbound_for("theo", kind="page")) == 2


def test_pm_is_notified_of_declined_urgent_order_during_quiet_hours(driver):
    driver.advance_time(hours=12)
    driver.send_message("bill", "I'm locked out of my apartment")
    visits.decline_order(WorkOrder.objects.get(), "I am out of town", ChangeSource(Person.objects.get(key="theo")))
    assert Outbound.objects.get(person__key="grace", body__contains="cannot take").not_before <= timezone.now()
