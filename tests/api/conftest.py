import pytest
from django.test import Client

from propflow.api.models import Token
from tests.dashboard.fixtures import juniper, make_user, other_property  # noqa: F401


class ApiClient(Client):
    """Sends and expects JSON, under /api/v1."""

    def call(self, method, path, body=None, expect=200):
        response = getattr(self, method)(f"/api/v1{path}", body, content_type="application/json")
        assert response.status_code == expect, response.text
        return response.json()


@pytest.fixture
def api_with(make_user, juniper):  # noqa: F811
    def create_client(*scopes, at=(juniper,)):
        token, secret = Token.issue("Test", list(scopes or Token.Scope.values), at and list(at), make_user("admin"))
        api = ApiClient(headers={"Authorization": f"Bearer {secret}"})
        api.token, api.secret = token, secret
        return api

    return create_client


@pytest.fixture
def api(api_with):
    """A client whose token has every scope, for Juniper Court only."""
    return api_with()
