"""A fee added to the model, with no other edit, appears everywhere that fees do."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection

from knowledge import edits
from knowledge.fees import FeeField, Frequency
from knowledge.models import PricingDetails

ROOT = Path(__file__).parents[2]
ANCHOR = "    lockout_fee = FeeField(\n"
DECLARATION = '    kayak_rack_fee = FeeField("Kayak rack fee", description="Rent for a slot on the boat rack.")\n'


@pytest.fixture
def mooring_fee(portfolio):
    field = FeeField(
        "Mooring fee",
        description="Rent for tying up a canoe at the pier.",
        aliases=["slip fee", "berth"],
        frequency=Frequency.MONTH,
    )
    connection.check_constraints()  # PostgreSQL cannot alter a table with pending deferred checks.
    with connection.cursor() as cursor:  # Rolled back with the test.
        column = f"mooring_fee {field.db_type(connection)}"
        cursor.execute(f"ALTER TABLE {PricingDetails._meta.db_table} ADD COLUMN {column}")
    PricingDetails.add_to_class("mooring_fee", field)
    edits.set_fee(portfolio["juniper"], "mooring_fee", 91)
    yield field
    PricingDetails._meta.local_fields.remove(field)
    PricingDetails._meta._expire_cache()
    del PricingDetails.mooring_fee


def test_a_new_fee_appears_everywhere_with_no_other_edit(tmp_path):
    """Add the field to a copy of the source, because the API schema is built at import time."""
    for directory in ("propflow", "dispatch", "conversations", "knowledge", "templates", "static"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    models = tmp_path / "knowledge/models.py"
    models.write_text(models.read_text().replace(ANCHOR, DECLARATION + ANCHOR))
    shutil.copy(Path(__file__).with_name("new_fee_probe.py"), tmp_path)

    environment = os.environ | {"PROPFLOW_DATA": str(tmp_path / "data"), "DATABASE_URL": ""}
    environment["DJANGO_SETTINGS_MODULE"] = "propflow.settings"
    code = "import django; django.setup(); import new_fee_probe; new_fee_probe.main()"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    assert "Kayak rack fee" in seen["blanks"]
    assert "Kayak rack fee" in seen["grid"] and "Kayak rack fee" in seen["sheet"]
    assert seen["api"]["title"] == "Kayak rack fee"
    assert "kayak_rack_fee: $73" in seen["block"]
    assert "Kayak rack fee: $73" in seen["voice"]
    assert "kayak rack fee is $73" in seen["reply"]
    assert seen["gauntlet"] == {"on_file": {"runs": 3, "passed": 3}, "absent": {"runs": 3, "passed": 3}}


@pytest.mark.parametrize(
    "question",
    ["what's the mooring fee?", "is there a slip charge", "how much is a berth", "how much for a canoe at the pier"],
)
def test_new_fee_is_quoted_only_at_property_with_value(mooring_fee, driver, question):
    assert "$91" in driver.send_message("+15125550177", question).reply
    assert "$" not in driver.send_message("+15125550177", question, to="alder").reply
