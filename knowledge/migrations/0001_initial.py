import django.db.models.deletion
import django.utils.timezone
import knowledge.fees
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('portfolio', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Concession',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.CharField(max_length=500, verbose_name='special')),
                ('expires_on', models.DateField(blank=True, null=True, verbose_name='last day')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='concessions', to='portfolio.property')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Document',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('engine', models.CharField(max_length=10)),
                ('uploaded_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='documents', to='portfolio.property')),
                ('uploaded_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='PricingDetails',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('security_deposit', knowledge.fees.FeeField()),
                ('application_fee', knowledge.fees.FeeField()),
                ('admin_fee', knowledge.fees.FeeField()),
                ('holding_deposit', knowledge.fees.FeeField()),
                ('pet_fee', knowledge.fees.FeeField()),
                ('pet_deposit', knowledge.fees.FeeField()),
                ('pet_rent', knowledge.fees.FeeField()),
                ('unauthorized_pet_fee', knowledge.fees.FeeField()),
                ('parking', knowledge.fees.FeeField()),
                ('storage_fee', knowledge.fees.FeeField()),
                ('transfer_fee', knowledge.fees.FeeField()),
                ('mtm_fee', knowledge.fees.FeeField()),
                ('early_termination_multiplier', knowledge.fees.FeeField()),
                ('nsf_fee', knowledge.fees.FeeField()),
                ('late_fee', knowledge.fees.FeeField()),
                ('late_fee_grace_days', knowledge.fees.FeeField()),
                ('utility_setup_fee', knowledge.fees.FeeField()),
                ('key_fob_deposit', knowledge.fees.FeeField()),
                ('lockout_fee', knowledge.fees.FeeField()),
                ('property', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='pricing', to='portfolio.property')),
            ],
            options={
                'verbose_name_plural': 'pricing details',
            },
        ),
        migrations.CreateModel(
            name='Proposal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('fee', 'Fee'), ('custom_fee', 'Custom fee'), ('section', 'Section')], max_length=10)),
                ('key', models.CharField(max_length=140)),
                ('label', models.CharField(max_length=120)),
                ('value', models.TextField()),
                ('frequency', models.CharField(choices=[('once', 'One time'), ('month', 'Monthly'), ('year', 'Yearly'), ('each', 'Each time')], default='once', max_length=10)),
                ('mandatory', models.BooleanField(default=False)),
                ('passage', models.TextField()),
                ('status', models.CharField(choices=[('pending', 'Pending'), ('confirmed', 'Confirmed'), ('dismissed', 'Dismissed')], default='pending', max_length=10)),
                ('decided_at', models.DateTimeField(blank=True, null=True)),
                ('decided_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('document', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='proposals', to='knowledge.document')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='CustomFee',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('fee', knowledge.fees.FeeField()),
                ('frequency', models.CharField(choices=[('once', 'One time'), ('month', 'Monthly'), ('year', 'Yearly'), ('each', 'Each time')], default='once', max_length=10)),
                ('mandatory', models.BooleanField(default=False)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='custom_fees', to='portfolio.property')),
            ],
            options={
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('property', 'name'), name='custom_fee_name_per_property')],
            },
        ),
        migrations.CreateModel(
            name='KnowledgeEdit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('key', models.CharField(max_length=140)),
                ('label', models.CharField(max_length=140)),
                ('subject', models.CharField(max_length=140)),
                ('before', models.JSONField(null=True)),
                ('after', models.JSONField(null=True)),
                ('before_text', models.TextField(blank=True)),
                ('after_text', models.TextField(blank=True)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='knowledge_edits', to='portfolio.property')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'ordering': ['-id'],
                'indexes': [models.Index(fields=['property', 'subject'], name='knowledge_k_propert_f14572_idx')],
            },
        ),
        migrations.CreateModel(
            name='Section',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('title', models.CharField(max_length=120)),
                ('body', models.TextField(max_length=20000)),
                ('confirmed', models.BooleanField(default=False)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sections', to='portfolio.property')),
            ],
            options={
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('property', 'title'), name='section_title_per_property')],
            },
        ),
    ]
