import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('conversations', '0001_initial'),
        ('portfolio', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Report',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('gauntlet', 'Gauntlet'), ('comparison', 'Comparison')], max_length=12)),
                ('title', models.TextField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('summary', models.JSONField()),
                ('faults', models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name='Correction',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('trace_id', models.CharField(max_length=32, unique=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('scenario', models.JSONField()),
                ('portfolio', models.JSONField()),
                ('author', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='conversations.conversation')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='portfolio.property')),
            ],
        ),
        migrations.CreateModel(
            name='Finding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('intended', 'Now answered from the file'), ('corrected', 'Now routed as corrected'), ('reworded', 'Reworded'), ('routing', 'Routing changed'), ('actions', 'Actions changed'), ('reply', 'Reply changed'), ('regression', 'Leasing concern regressed'), ('still_wrong', 'Correction not yet met'), ('fabrication', 'Fabrication'), ('failed', 'Failed case')], max_length=12)),
                ('private', models.BooleanField()),
                ('detail', models.JSONField()),
                ('review', models.CharField(blank=True, choices=[('waiting', 'Waiting for review'), ('approved', 'Approved'), ('rejected', 'Rejected')], max_length=10)),
                ('reviewed_at', models.DateTimeField(blank=True, null=True)),
                ('property', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.property')),
                ('reviewed_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('report', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='findings', to='evals.report')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
    ]
