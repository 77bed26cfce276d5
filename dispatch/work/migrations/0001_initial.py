import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('conversations', '0001_initial'),
        ('portfolio', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Tour',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(blank=True, max_length=200)),
                ('starts_at', models.DateTimeField()),
                ('ends_at', models.DateTimeField()),
                ('status', models.CharField(choices=[('booked', 'Booked'), ('confirmed', 'Confirmed'), ('completed', 'Completed'), ('cancelled', 'Cancelled')], default='booked', max_length=10)),
                ('reminded_at', models.DateTimeField(blank=True, null=True)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tours', to='conversations.conversation')),
                ('host', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tours', to='portfolio.property')),
            ],
        ),
        migrations.CreateModel(
            name='TourEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('text', models.CharField(max_length=300)),
                ('actor', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('tour', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='events', to='work.tour')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Turnover',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('completed_at', models.DateTimeField(blank=True, null=True)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='turnovers', to='portfolio.property')),
                ('unit', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='turnovers', to='portfolio.unit')),
                ('walker', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
            ],
        ),
        migrations.CreateModel(
            name='TurnoverNote',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('text', models.TextField()),
                ('author', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('message', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='conversations.message')),
                ('turnover', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notes', to='work.turnover')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='WorkOrder',
            fields=[
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('number', models.BigIntegerField(primary_key=True, serialize=False)),
                ('summary', models.CharField(max_length=300)),
                ('category', models.CharField(choices=[('plumbing', 'Plumbing'), ('electrical', 'Electrical'), ('hvac', 'Heating and cooling'), ('appliance', 'Appliance'), ('doors_locks', 'Doors and locks'), ('windows', 'Windows'), ('interior', 'Walls, floors and fittings'), ('pest_control', 'Pest control'), ('grounds', 'Grounds and building'), ('safety', 'Safety'), ('general', 'General')], default='general', max_length=20)),
                ('priority', models.CharField(choices=[('emergency', 'Emergency'), ('urgent', 'Urgent'), ('routine', 'Routine')], default='routine', max_length=10)),
                ('status', models.CharField(choices=[('open', 'Open'), ('accepted', 'Accepted'), ('scheduled', 'Scheduled'), ('done', 'Done, awaiting the resident'), ('closed', 'Closed'), ('cancelled', 'Cancelled'), ('merged', 'Merged')], default='open', max_length=10)),
                ('may_enter', models.BooleanField(blank=True, null=True, verbose_name='permission to enter')),
                ('question', models.TextField(blank=True)),
                ('proposed_visit', models.CharField(blank=True, max_length=300)),
                ('visit', models.CharField(blank=True, max_length=300)),
                ('visit_at', models.DateTimeField(blank=True, null=True)),
                ('rating', models.PositiveSmallIntegerField(blank=True, null=True)),
                ('stalled_at', models.DateTimeField(blank=True, null=True)),
                ('round', models.PositiveSmallIntegerField(default=1)),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('updated_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('done_at', models.DateTimeField(blank=True, null=True)),
                ('closed_at', models.DateTimeField(blank=True, null=True)),
                ('assignee', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='assigned_orders', to='portfolio.person')),
                ('conversation', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='work_orders', to='conversations.conversation')),
                ('merged_into', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='duplicates', to='work.workorder')),
                ('property', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='work_orders', to='portfolio.property')),
                ('reporter', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='reported_orders', to='portfolio.person')),
                ('unit', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='work_orders', to='portfolio.unit')),
            ],
        ),
        migrations.CreateModel(
            name='FiledPhoto',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('author', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('photo', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='filed', to='conversations.photo')),
                ('turnover', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='photos', to='work.turnover')),
                ('order', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='photos', to='work.workorder')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Emergency',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('gas', 'Gas'), ('fire', 'Fire'), ('carbon_monoxide', 'Carbon monoxide'), ('flood', 'Flood'), ('no_heat', 'No heat'), ('electrical', 'Electrical'), ('sewage', 'Sewage'), ('medical', 'Medical'), ('security', 'Security'), ('lockout', 'Lockout'), ('no_water', 'No water'), ('no_power', 'No power'), ('no_cooling', 'No cooling'), ('fridge', 'Dead fridge'), ('only_toilet', 'The only toilet'), ('door_lock', 'A door that will not lock'), ('maintenance', 'Maintenance')], max_length=20)),
                ('sure', models.BooleanField()),
                ('last_reported_at', models.DateTimeField()),
                ('acknowledged_at', models.DateTimeField(blank=True, null=True)),
                ('acknowledged_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('conversation', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='emergencies', to='conversations.conversation')),
                ('joins', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='joined', to='work.emergency')),
                ('message', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='emergencies', to='conversations.message')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='emergencies', to='portfolio.property')),
                ('order', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='emergencies', to='work.workorder')),
            ],
            options={
                'verbose_name_plural': 'emergencies',
            },
        ),
        migrations.CreateModel(
            name='WorkOrderEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('opened', 'Opened'), ('note', 'Note'), ('edited', 'Edited'), ('assigned', 'Assigned'), ('accepted', 'Accepted'), ('declined', 'Declined'), ('time_proposed', 'Time proposed'), ('asked', 'Asked the resident'), ('answered', 'Resident answered'), ('scheduled', 'Scheduled'), ('nudged', 'Nudged'), ('stalled', 'Escalated to the PM'), ('done', 'Done'), ('confirmed', 'Fix confirmed'), ('rated', 'Rated'), ('reopened', 'Reopened'), ('closed', 'Closed'), ('cancelled', 'Cancelled'), ('merged', 'Merged')], max_length=20)),
                ('text', models.TextField(blank=True)),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('announced_at', models.DateTimeField(blank=True, null=True)),
                ('actor', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('message', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='conversations.message')),
                ('order', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='events', to='work.workorder')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='DefaultAssignee',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('category', models.CharField(choices=[('plumbing', 'Plumbing'), ('electrical', 'Electrical'), ('hvac', 'Heating and cooling'), ('appliance', 'Appliance'), ('doors_locks', 'Doors and locks'), ('windows', 'Windows'), ('interior', 'Walls, floors and fittings'), ('pest_control', 'Pest control'), ('grounds', 'Grounds and building'), ('safety', 'Safety'), ('general', 'General')], max_length=20)),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='default_assignees', to='portfolio.property')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('property', 'category'), name='one_assignee_per_category')],
            },
        ),
        migrations.AddIndex(
            model_name='tour',
            index=models.Index(fields=['status', 'starts_at'], name='tour_due'),
        ),
        migrations.AddConstraint(
            model_name='tour',
            constraint=models.UniqueConstraint(condition=models.Q(('status__in', ['booked', 'confirmed']), ('test', False)), fields=('property', 'starts_at'), name='one_tour_per_slot'),
        ),
        migrations.AddIndex(
            model_name='turnover',
            index=models.Index(condition=models.Q(('completed_at__isnull', True)), fields=['property'], name='turnover_open'),
        ),
        migrations.AddConstraint(
            model_name='turnover',
            constraint=models.UniqueConstraint(condition=models.Q(('completed_at__isnull', True)), fields=('unit', 'test'), name='one_open_turnover'),
        ),
        migrations.AddIndex(
            model_name='workorder',
            index=models.Index(condition=models.Q(('closed_at__isnull', True)), fields=['property', 'number'], name='order_active'),
        ),
        migrations.AddIndex(
            model_name='workorder',
            index=models.Index(fields=['closed_at', 'number'], name='order_ended'),
        ),
        migrations.AddIndex(
            model_name='workorder',
            index=models.Index(fields=['property', 'number'], name='order_property'),
        ),
        migrations.AddIndex(
            model_name='workorder',
            index=models.Index(fields=['status', 'number'], name='order_status'),
        ),
        migrations.AddIndex(
            model_name='workorder',
            index=models.Index(fields=['updated_at', 'number'], name='order_updated'),
        ),
        migrations.AddIndex(
            model_name='emergency',
            index=models.Index(condition=models.Q(('acknowledged_at__isnull', True)), fields=['property'], name='emergency_waiting'),
        ),
    ]
