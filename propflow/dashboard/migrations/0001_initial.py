import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('portfolio', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='TotalsMark',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('until', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='DayTotals',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('messages', models.PositiveIntegerField(default=0)),
                ('answered_alone', models.PositiveIntegerField(default=0)),
                ('needed_person', models.PositiveIntegerField(default=0)),
                ('clara_replies', models.PositiveIntegerField(default=0)),
                ('clara_seconds', models.FloatField(default=0)),
                ('staff_replies', models.PositiveIntegerField(default=0)),
                ('staff_seconds', models.FloatField(default=0)),
                ('repairs', models.PositiveIntegerField(default=0)),
                ('repair_seconds', models.FloatField(default=0)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='portfolio.property')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('day', 'property'), name='totals_once_a_day')],
            },
        ),
    ]
