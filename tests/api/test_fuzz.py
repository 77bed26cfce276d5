"""Schemathesis sends valid and invalid requests made from the OpenAPI document."""

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from conversations.jobs import disable_jobs


def inject_existing_identifiers(case):
    """Replace generated identifiers with existing ones, because random values only produce 404 responses."""
    if "slug" in (case.path_parameters or {}):
        case.path_parameters["slug"] = "juniper"
    if isinstance(case.body, dict):
        leases = case.body.get("leases")
        for item in [case.body, *(leases if isinstance(leases, list) else [])]:
            if isinstance(item, dict) and "property" in item:
                item["property"] = "juniper"
        if "sender" in case.body:
            case.body["sender"] = "+15125550170"


@pytest.mark.django_db(transaction=True)
def test_no_request_causes_a_server_error(api, juniper):
    juniper.allows_test_data = True
    juniper.save()
    schema = schemathesis.openapi.from_wsgi("/api/openapi.json", get_wsgi_application())
    statuses = set()
    for result in schema.get_all_operations():
        operation = result.ok()

        @settings(
            max_examples=25,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans())
        def send_request(case, use_existing_ids):
            if use_existing_ids:
                inject_existing_identifiers(case)
            response = case.call(headers={"Authorization": f"Bearer {api.secret}"})
            assert response.status_code < 500, case.as_curl_command()
            statuses.add(response.status_code)

        with disable_jobs():
            send_request()
    assert {200, 202, 404, 422} <= statuses
