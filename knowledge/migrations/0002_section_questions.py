from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def add_questions_to_snapshots(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Undo compares a logged snapshot with the current row, so earlier snapshots need the new field."""
    edits = apps.get_model("knowledge", "KnowledgeEdit").objects.using(schema_editor.connection.alias)
    for edit in edits.filter(subject__startswith="knowledge.section:"):
        snapshots = {name: getattr(edit, name) for name in ("before", "after")}
        edits.filter(pk=edit.pk).update(
            **{name: {"questions": "", **snapshot} for name, snapshot in snapshots.items() if snapshot}
        )


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="section",
            name="questions",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.RunPython(add_questions_to_snapshots, migrations.RunPython.noop),
    ]
