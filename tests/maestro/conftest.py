import pytest
from django.db import transaction

from conversations.models import Outbound
from dispatch.work.orders import lock_order, open_order
from dispatch.work.timeline import ChangeSource
from knowledge.portfolio.models import Person, Property
from tests.fakes.temporal import temporal, temporal_address, temporal_cli  # noqa: F401


class WorkOrderDriver:
    """Natasha lives in 207, Hector is the handyman, Theo is first on call, and Grace and Sloane are the PMs."""

    def __init__(self):
        self.property = Property.objects.get(slug="juniper")

    def build_source(self, key):
        return ChangeSource(actor=Person.objects.get(key=key), trace_id="ab" * 16)

    def open(self, by="tasha", assignee="hector", **details):
        with transaction.atomic():
            return open_order(
                self.property,
                "The kitchen faucet drips all night",
                self.build_source(by),
                unit_id=self.property.units.get(number="207").pk,
                assignee=Person.objects.get(key=assignee),
                **details,
            )

    def call_service(self, service, order, *args, **kwargs):
        with transaction.atomic():
            service(lock_order(order.number), *args, **kwargs)

    def get_outbound_for(self, key):
        addresses = Person.objects.get(key=key).addresses.values("value")
        return Outbound.objects.filter(conversation__address__in=addresses).order_by("id")

    def get_texts_to(self, key):
        return [row.body for row in self.get_outbound_for(key)]


@pytest.fixture
def juniper(portfolio):
    return WorkOrderDriver()
