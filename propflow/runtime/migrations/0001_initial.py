from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('part', models.CharField(choices=[('reserved', 'Safety workers'), ('workers', 'Workers'), ('sweep', 'Sweep'), ('engine', 'Local engine'), ('temporal', 'Temporal and Maestro')], max_length=10, primary_key=True, serialize=False)),
                ('problem', models.CharField(blank=True, max_length=200)),
                ('at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('through_id', models.BigIntegerField(default=0)),
                ('totals', models.JSONField(default=dict)),
            ],
        ),
    ]
