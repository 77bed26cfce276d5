from typing import Any

from django.db import migrations, models
from django.db.models import Q


def backfill_scheduling_fields(apps: Any, schema_editor: Any) -> None:
    """Set `account` and `priority` on every row that can still be sent or retried."""
    rows = apps.get_model("conversations", "Outbound").objects.exclude(status__in=("delivered", "cancelled"))
    messages = rows.filter(test=False)
    messages.filter(conversation__channel__in=("sms", "voice")).update(account="twilio")
    messages.filter(conversation__channel="email").update(account="ses")
    telegram = messages.filter(conversation__channel="telegram")
    for property_id in set(telegram.values_list("conversation__property_id", flat=True)):
        telegram.filter(conversation__property_id=property_id).update(account=f"telegram:{property_id}")

    urgent_orders = apps.get_model("work", "WorkOrder").objects.exclude(priority="routine").values("number")
    urgent_claims = apps.get_model("conversations", "Verification").objects.filter(urgent=True).values("pk")
    is_urgent = (
        Q(about_kind="emergency")
        | Q(kind="update", about_kind="work_order", about_id__in=urgent_orders)
        | Q(kind="update", about_kind="verification", about_id__in=urgent_claims)
    )
    rows.filter(kind__in=("reply", "staff")).update(priority=3)
    rows.filter(is_urgent).update(priority=2)
    rows.filter(kind="safety").update(priority=1)
    rows.filter(kind="page").update(priority=0)
    # Release 0.1.0 did not record the cause of a back-off, so every such row is retried on recovery.
    messages.filter(status="queued", attempts__gt=0).update(retry_on_recovery=True, failed_at=models.F("created_at"))


class Migration(migrations.Migration):
    dependencies = [
        ("work", "0001_initial"),
        ("conversations", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="outbound",
            name="account",
            field=models.CharField(blank=True, db_default="", default="", max_length=40),
        ),
        migrations.AddField(
            model_name="outbound",
            name="blocks_until",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="outbound",
            name="failed_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="outbound",
            name="priority",
            field=models.SmallIntegerField(
                choices=[(0, "Page"), (1, "Safety"), (2, "Urgent"), (3, "Reply"), (4, "Routine")],
                db_default=4,
                default=4,
            ),
        ),
        migrations.AddField(
            model_name="outbound",
            name="retry_early",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="outbound",
            name="retry_on_recovery",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="outbound",
            name="throttled_until",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="outbound",
            index=models.Index(
                condition=models.Q(("status__in", ("queued", "sending"))),
                fields=["account", "priority", "id"],
                name="outbound_send_order",
            ),
        ),
        migrations.AddIndex(
            model_name="outbound",
            index=models.Index(
                condition=models.Q(("blocks_until__isnull", False)), fields=["blocks_until"], name="outbound_blocking"
            ),
        ),
        migrations.RunPython(backfill_scheduling_fields, migrations.RunPython.noop),
    ]
