"""Portfolio and user fixtures shared by the dashboard and browser tests."""

import pytest
from django.test import Client

from knowledge.portfolio.models import Person, Property, Role, User
from tests.example_portfolio import load_example_portfolio

PASSWORD = "correct horse battery"


@pytest.fixture
def juniper(db):
    load_example_portfolio()
    return Property.objects.get(slug="juniper")


@pytest.fixture
def other_property(db):
    """A property with no knowledge, outside the scope of Juniper Court's users."""
    return Property.objects.create(slug="elsewhere", name="Elsewhere Flats", sms="+13035550177")


@pytest.fixture
def make_user(juniper):
    def create_user(access="pm", at=None, **fields):
        person = Person.objects.create(name="Dana Whitlock")
        Role.objects.create(person=person, property=at or juniper, kind="pm" if access == "pm" else "leasing")
        return User.objects.create_user(
            f"{access}{person.pk}", password=PASSWORD, first_name="Dana", access=access, person=person, **fields
        )

    return create_user


@pytest.fixture
def sign_in(make_user):
    """Return a factory of signed-in test clients. Each client's new user is `client.user`."""

    def create_client(access="pm", at=None, **fields):
        client = Client()
        client.user = make_user(access, at, **fields)
        client.force_login(client.user)
        return client

    return create_client
