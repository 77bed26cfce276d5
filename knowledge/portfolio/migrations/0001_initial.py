import datetime
import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import knowledge.portfolio.models
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
    ]

    operations = [
        migrations.CreateModel(
            name='Person',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(blank=True, max_length=100, null=True, unique=True)),
                ('name', models.CharField(max_length=200)),
                ('notices', models.CharField(choices=[('text', 'Text'), ('email', 'Email'), ('digest', 'Daily digest')], default='text', max_length=10)),
            ],
            options={
                'verbose_name_plural': 'people',
            },
        ),
        migrations.CreateModel(
            name='Property',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.SlugField(unique=True)),
                ('name', models.CharField(max_length=120)),
                ('timezone', models.CharField(default='America/Denver', max_length=64, validators=[knowledge.portfolio.models.validate_timezone], verbose_name='time zone')),
                ('sms', knowledge.portfolio.models.AddressField(blank=True, max_length=254, null=True, unique=True, verbose_name='text and voice number')),
                ('email', knowledge.portfolio.models.AddressField(blank=True, max_length=254, null=True, unique=True, verbose_name='email address')),
                ('office_phone', knowledge.portfolio.models.AddressField(blank=True, max_length=254)),
                ('office_hours', models.CharField(blank=True, max_length=300)),
                ('application_link', models.URLField(blank=True, max_length=500)),
                ('quiet_from', models.TimeField(default=datetime.time(21, 0))),
                ('quiet_until', models.TimeField(default=datetime.time(8, 0))),
                ('tour_days', models.JSONField(blank=True, default=knowledge.portfolio.models.weekdays)),
                ('tours_from', models.TimeField(default=datetime.time(10, 0))),
                ('tours_until', models.TimeField(default=datetime.time(17, 0))),
                ('tour_minutes', models.PositiveSmallIntegerField(default=30, validators=[django.core.validators.MinValueValidator(5)])),
                ('response_hours', models.PositiveSmallIntegerField(default=24, validators=[django.core.validators.MinValueValidator(1)])),
                ('page_minutes', models.PositiveSmallIntegerField(default=5, validators=[django.core.validators.MinValueValidator(1)])),
                ('urgent_as_emergency', models.JSONField(blank=True, default=list)),
                ('clara_paused', models.BooleanField(default=False)),
                ('allows_test_data', models.BooleanField(default=False)),
                ('revision', models.BigIntegerField(default=0, editable=False)),
                ('handoff_backup', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('handoff_owner', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
            ],
            options={
                'verbose_name_plural': 'properties',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='User',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('password', models.CharField(max_length=128, verbose_name='password')),
                ('last_login', models.DateTimeField(blank=True, null=True, verbose_name='last login')),
                ('is_superuser', models.BooleanField(default=False, help_text='Designates that this user has all permissions without explicitly assigning them.', verbose_name='superuser status')),
                ('username', models.CharField(error_messages={'unique': 'A user with that username already exists.'}, help_text='Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.', max_length=150, unique=True, validators=[django.contrib.auth.validators.UnicodeUsernameValidator()], verbose_name='username')),
                ('first_name', models.CharField(blank=True, max_length=150, verbose_name='first name')),
                ('last_name', models.CharField(blank=True, max_length=150, verbose_name='last name')),
                ('email', models.EmailField(blank=True, max_length=254, verbose_name='email address')),
                ('is_staff', models.BooleanField(default=False, help_text='Designates whether the user can log into this admin site.', verbose_name='staff status')),
                ('is_active', models.BooleanField(default=True, help_text='Designates whether this user should be treated as active. Unselect this instead of deleting accounts.', verbose_name='active')),
                ('date_joined', models.DateTimeField(default=django.utils.timezone.now, verbose_name='date joined')),
                ('access', models.CharField(choices=[('admin', 'Admin'), ('pm', 'Property manager'), ('staff', 'Staff'), ('engineer', 'Engineer')], default='staff', max_length=10, verbose_name='role')),
                ('may_read_messages', models.BooleanField(default=False)),
                ('groups', models.ManyToManyField(blank=True, help_text='The groups this user belongs to. A user will get all permissions granted to each of their groups.', related_name='user_set', related_query_name='user', to='auth.group', verbose_name='groups')),
                ('user_permissions', models.ManyToManyField(blank=True, help_text='Specific permissions for this user.', related_name='user_set', related_query_name='user', to='auth.permission', verbose_name='user permissions')),
                ('person', models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='user', to='portfolio.person')),
                ('extra_properties', models.ManyToManyField(blank=True, related_name='+', to='portfolio.property')),
            ],
            options={
                'verbose_name': 'user',
                'verbose_name_plural': 'users',
                'abstract': False,
            },
            managers=[
                ('objects', django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name='Unit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.CharField(max_length=30)),
                ('beds', models.PositiveSmallIntegerField(blank=True, null=True)),
                ('baths', models.DecimalField(blank=True, decimal_places=1, max_digits=3, null=True)),
                ('rent', models.DecimalField(blank=True, decimal_places=2, max_digits=9, null=True, validators=[django.core.validators.MinValueValidator(0)])),
                ('available_on', models.DateField(blank=True, null=True)),
                ('term_prices', models.JSONField(blank=True, default=dict)),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='units', to='portfolio.property')),
            ],
        ),
        migrations.CreateModel(
            name='Lease',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('start', models.DateField(blank=True, null=True, verbose_name='move-in')),
                ('end', models.DateField(blank=True, null=True, verbose_name='move-out')),
                ('term_ends', models.DateField(blank=True, null=True, verbose_name='lease end')),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='leases', to='portfolio.person')),
                ('unit', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='leases', to='portfolio.unit')),
            ],
        ),
        migrations.CreateModel(
            name='Address',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('value', knowledge.portfolio.models.AddressField(db_index=True, max_length=254)),
                ('verified', models.BooleanField(default=False)),
                ('linked_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='portfolio.address')),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='addresses', to='portfolio.person')),
            ],
            options={
                'ordering': ['id'],
                'constraints': [models.UniqueConstraint(fields=('person', 'value'), name='address_once_per_person')],
            },
        ),
        migrations.CreateModel(
            name='OnCall',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.PositiveSmallIntegerField()),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='on_call', to='portfolio.property')),
            ],
            options={
                'ordering': ['position'],
                'constraints': [models.UniqueConstraint(fields=('property', 'person'), name='on_call_once')],
            },
        ),
        migrations.CreateModel(
            name='Role',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('pm', 'Property manager'), ('leasing', 'Leasing'), ('maintenance', 'Maintenance'), ('handyman', 'In-house handyman'), ('vendor', 'Outside vendor')], max_length=20)),
                ('company', models.CharField(blank=True, max_length=200)),
                ('person', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='roles', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='roles', to='portfolio.property')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('person', 'property', 'kind'), name='role_once')],
            },
        ),
        migrations.AddConstraint(
            model_name='unit',
            constraint=models.UniqueConstraint(fields=('property', 'number'), name='unit_number_per_property'),
        ),
    ]
