import conversations.models.base
import django.db.models.deletion
import django.utils.timezone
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
            name='Conversation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('channel', models.CharField(choices=[('sms', 'Text'), ('email', 'Email'), ('telegram', 'Telegram'), ('voice', 'Call')], max_length=10)),
                ('address', models.CharField(max_length=254)),
                ('authenticated', models.BooleanField(default=True)),
                ('tier', models.CharField(blank=True, choices=[('staff', 'Staff'), ('handyman', 'Handyman'), ('vendor', 'Vendor'), ('resident', 'Resident'), ('claimant', 'Claimant'), ('prospect', 'Prospect')], max_length=10)),
                ('language', models.CharField(default='en', max_length=2)),
                ('version', models.PositiveIntegerField(default=0)),
                ('context_kind', models.CharField(blank=True, choices=[('work_order', 'Work order'), ('turnover', 'Turnover'), ('tour', 'Tour'), ('emergency', 'Emergency'), ('hand_off', 'Hand-off'), ('verification', 'Verification')], max_length=20)),
                ('context_id', models.BigIntegerField(blank=True, null=True)),
                ('context_bound_at', models.DateTimeField(blank=True, null=True)),
                ('awaiting', models.JSONField(blank=True, null=True)),
                ('awaiting_until', models.DateTimeField(blank=True, null=True)),
                ('last_cited', models.JSONField(blank=True, default=list)),
                ('introduced', models.BooleanField(default=False)),
                ('history_from', models.DateTimeField(blank=True, null=True)),
                ('acting_as', models.CharField(blank=True, choices=[('staff', 'Staff'), ('handyman', 'Handyman'), ('vendor', 'Vendor'), ('resident', 'Resident'), ('claimant', 'Claimant'), ('prospect', 'Prospect')], max_length=10)),
                ('replies_since', models.DateTimeField(blank=True, null=True)),
                ('replies_count', models.PositiveSmallIntegerField(default=0)),
                ('opted_out_at', models.DateTimeField(blank=True, null=True)),
                ('taken_over_at', models.DateTimeField(blank=True, null=True)),
                ('last_inbound_at', models.DateTimeField(blank=True, null=True)),
                ('read_at', models.DateTimeField(blank=True, null=True)),
                ('claim_token', models.CharField(blank=True, max_length=32)),
                ('claim_expires_at', models.DateTimeField(blank=True, null=True)),
                ('claim_attempts', models.PositiveSmallIntegerField(default=0)),
                ('person', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='conversations', to='portfolio.person')),
                ('property', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='conversations', to='portfolio.property')),
                ('taken_over_by', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tester', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='conversations.conversation')),
            ],
        ),
        migrations.CreateModel(
            name='HandOff',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reason', models.CharField(choices=[('not_on_file', 'Not on file'), ('assistance', 'Voucher or assistance'), ('qualification', 'Qualification'), ('fair_housing', 'Fair housing'), ('asked_for_person', 'Asked for a person'), ('verification', 'Verification'), ('renewal', 'Renewal'), ('office', 'Office'), ('follow_up', 'Promised follow-up'), ('other', 'Other')], max_length=20)),
                ('due_at', models.DateTimeField()),
                ('escalated_at', models.DateTimeField(blank=True, null=True)),
                ('closed_at', models.DateTimeField(blank=True, null=True)),
                ('closed_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='hand_offs', to='conversations.conversation')),
                ('owner', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='hand_offs', to='portfolio.property')),
            ],
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('trace_id', models.CharField(default=conversations.models.base.new_trace_id, max_length=32)),
                ('source', models.CharField(choices=[('twilio', 'Twilio'), ('ses', 'SES'), ('telegram', 'Telegram'), ('elevenlabs', 'ElevenLabs'), ('api', 'API'), ('simulate', 'Simulate'), ('lab', 'Pipeline Lab'), ('replay', 'Replay')], max_length=12)),
                ('external_id', models.CharField(max_length=255)),
                ('channel', models.CharField(choices=[('sms', 'Text'), ('email', 'Email'), ('telegram', 'Telegram'), ('voice', 'Call')], max_length=10)),
                ('sender', models.CharField(max_length=254)),
                ('recipient', models.CharField(max_length=254)),
                ('subject', models.TextField(blank=True)),
                ('body', models.TextField(blank=True)),
                ('headers', models.JSONField(blank=True, default=dict)),
                ('hint', models.CharField(blank=True, max_length=20)),
                ('photo_count', models.PositiveSmallIntegerField(default=0)),
                ('status', models.CharField(choices=[('awaited', 'Awaited'), ('received', 'Received'), ('screened', 'Screened'), ('done', 'Done'), ('unrouted', 'Sent to an unknown number'), ('set_aside', 'Set aside for a person')], default='received', max_length=10)),
                ('not_before', models.DateTimeField(blank=True, null=True)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('screen_expires_at', models.DateTimeField(blank=True, null=True)),
                ('text', models.TextField(blank=True)),
                ('screening', models.JSONField(blank=True, default=dict)),
                ('conversation', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='messages', to='conversations.conversation')),
            ],
        ),
        migrations.CreateModel(
            name='HandOffItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('fact', models.CharField(blank=True, max_length=200)),
                ('topic', models.CharField(blank=True, max_length=200)),
                ('note', models.TextField(blank=True)),
                ('answered_at', models.DateTimeField(blank=True, null=True)),
                ('hand_off', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='conversations.handoff')),
                ('message', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='hand_off_items', to='conversations.message')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Outbound',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('reply', 'Clara'), ('safety', 'Safety reply'), ('page', 'Page'), ('update', 'Update'), ('notice', 'Notice'), ('digest', 'Digest'), ('staff', 'Written by staff'), ('command', 'Workflow command')], max_length=10)),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('about_kind', models.CharField(blank=True, choices=[('work_order', 'Work order'), ('turnover', 'Turnover'), ('tour', 'Tour'), ('emergency', 'Emergency'), ('hand_off', 'Hand-off'), ('verification', 'Verification')], max_length=20)),
                ('about_id', models.BigIntegerField(blank=True, null=True)),
                ('body', models.TextField(blank=True)),
                ('cited', models.JSONField(blank=True, default=list)),
                ('payload', models.JSONField(blank=True, default=dict)),
                ('status', models.CharField(choices=[('queued', 'Queued'), ('sending', 'Sending'), ('sent', 'Sent'), ('delivered', 'Delivered'), ('failed', 'Failed'), ('not_sent', 'Not sent'), ('cancelled', 'Cancelled')], default='queued', max_length=10)),
                ('error', models.CharField(blank=True, max_length=200)),
                ('not_before', models.DateTimeField(default=django.utils.timezone.now)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('lease_token', models.CharField(blank=True, max_length=32)),
                ('lease_expires_at', models.DateTimeField(blank=True, null=True)),
                ('outcome_unknown', models.BooleanField(default=False)),
                ('provider_id', models.CharField(blank=True, max_length=255)),
                ('sent_at', models.DateTimeField(blank=True, null=True)),
                ('dismissed_at', models.DateTimeField(blank=True, null=True)),
                ('author', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('conversation', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='outbound', to='conversations.conversation')),
                ('in_reply_to', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='replies', to='conversations.message')),
                ('person', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
            ],
        ),
        migrations.CreateModel(
            name='Photo',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('reference', models.TextField(blank=True)),
                ('file', models.FileField(blank=True, max_length=200, upload_to='photos/%Y/%m')),
                ('status', models.CharField(choices=[('pending', 'Downloading'), ('stored', 'Stored'), ('failed', 'Failed')], default='pending', max_length=10)),
                ('error', models.CharField(blank=True, max_length=200)),
                ('attempts', models.PositiveSmallIntegerField(default=0)),
                ('not_before', models.DateTimeField(default=django.utils.timezone.now)),
                ('message', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='photos', to='conversations.message')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='Verification',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('status', models.CharField(choices=[('collecting', 'Asking for name and unit'), ('pending', 'Waiting'), ('confirmed', 'Confirmed'), ('rejected', 'Rejected'), ('filed', 'Repair filed, nobody linked'), ('revoked', 'Revoked')], default='collecting', max_length=10)),
                ('claimed_name', models.CharField(blank=True, max_length=200)),
                ('claimed_unit', models.CharField(blank=True, max_length=30)),
                ('urgent', models.BooleanField(default=False)),
                ('due_at', models.DateTimeField()),
                ('reminded_at', models.DateTimeField(blank=True, null=True)),
                ('requests', models.JSONField(blank=True, default=list)),
                ('method', models.CharField(blank=True, choices=[('called', 'Called the number on the lease'), ('lease_holder', 'The lease holder vouched for them'), ('in_person', 'Saw them or their ID'), ('questioned', 'They answered questions about the lease'), ('phone_match', 'Their number is on the lease'), ('other', 'Other')], max_length=20)),
                ('decided_at', models.DateTimeField(blank=True, null=True)),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verifications', to='conversations.conversation')),
                ('decided_by', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('held', models.ManyToManyField(blank=True, related_name='+', to='conversations.message')),
                ('owner', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='portfolio.person')),
                ('person', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='verifications', to='portfolio.person')),
                ('property', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='verifications', to='portfolio.property')),
            ],
        ),
        migrations.CreateModel(
            name='VerificationEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('kind', models.CharField(choices=[('submitted', 'Submitted'), ('changed', 'Claim changed'), ('assigned', 'Owner changed'), ('questioned', 'Questioned'), ('texted_holder', 'Texted the lease holder'), ('holder_answered', 'The lease holder answered'), ('added_occupant', 'Added as an occupant'), ('retired_number', 'Retired an old number'), ('confirmed', 'Confirmed'), ('rejected', 'Rejected'), ('filed', 'Repair filed, nobody linked'), ('revoked', 'Revoked')], max_length=20)),
                ('note', models.TextField(blank=True)),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('verification', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='events', to='conversations.verification')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('awaiting_until__isnull', False)), fields=['awaiting_until'], name='awaiting_due'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('taken_over_at__isnull', False)), fields=['taken_over_at'], name='taken_over'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('taken_over_by__isnull', False)), fields=['taken_over_by'], name='taken_by'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('tester__isnull', False)), fields=['tester'], name='driven_by'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('context_id__isnull', False)), fields=['context_id'], name='bound_to'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['last_inbound_at', 'id'], name='latest_threads'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['property', 'last_inbound_at', 'test'], name='latest_threads_at'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(condition=models.Q(('read_at__isnull', True), ('read_at__lt', models.F('last_inbound_at')), _connector='OR'), fields=['last_inbound_at', 'id'], name='unread_threads'),
        ),
        migrations.AddConstraint(
            model_name='conversation',
            constraint=models.UniqueConstraint(fields=('address', 'property', 'channel', 'authenticated', 'test'), name='one_thread_per_address'),
        ),
        migrations.AddIndex(
            model_name='handoff',
            index=models.Index(condition=models.Q(('closed_at__isnull', True)), fields=['due_at'], name='hand_off_open'),
        ),
        migrations.AddIndex(
            model_name='handoff',
            index=models.Index(condition=models.Q(('closed_at__isnull', True)), fields=['property', 'due_at'], name='hand_off_open_at'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(fields=['conversation', 'id'], name='message_thread'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(condition=models.Q(('status', 'done'), _negated=True), fields=['status', 'id'], name='message_not_done'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(fields=('source', 'external_id'), name='delivered_once'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(fields=('trace_id',), name='one_message_per_trace'),
        ),
        migrations.AddIndex(
            model_name='handoffitem',
            index=models.Index(fields=['trace_id'], name='hand_off_item_trace'),
        ),
        migrations.AddIndex(
            model_name='handoffitem',
            index=models.Index(condition=models.Q(('fact', ''), _negated=True), fields=['hand_off', 'fact', 'test', 'id'], name='hand_off_item_blank'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(fields=['trace_id'], name='outbound_trace'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(fields=['conversation', 'id'], name='outbound_thread'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(condition=models.Q(('author__isnull', False)), fields=['author'], name='outbound_author'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(condition=models.Q(('dismissed_at', None), ('status', 'failed')), fields=['not_before'], name='outbound_failed'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(fields=['status', 'not_before'], name='outbound_due'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(condition=models.Q(('about_id__isnull', False)), fields=['about_id', 'about_kind'], name='outbound_about'),
        ),
        migrations.AddIndex(
            model_name='outbound',
            index=models.Index(condition=models.Q(('kind', 'staff')), fields=['created_at'], name='outbound_by_staff'),
        ),
        migrations.AddIndex(
            model_name='photo',
            index=models.Index(condition=models.Q(('status', 'pending')), fields=['not_before'], name='photo_pending'),
        ),
        migrations.AddIndex(
            model_name='verification',
            index=models.Index(fields=['status', 'due_at'], name='verification_due'),
        ),
        migrations.AddConstraint(
            model_name='verification',
            constraint=models.UniqueConstraint(condition=models.Q(('status__in', ['collecting', 'pending'])), fields=('conversation',), name='one_open_claim'),
        ),
    ]
