from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("runtime", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Tally", "runtime_tally"),
                migrations.RenameModel("Tally", "DecisionCounter"),
            ]
        )
    ]
