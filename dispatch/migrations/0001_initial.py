import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='AgentTrace',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('trace_id', models.CharField(max_length=32)),
                ('model', models.CharField(max_length=100)),
                ('steps', models.JSONField(default=list)),
                ('tokens', models.JSONField(default=dict)),
                ('cost', models.FloatField(default=0)),
            ],
            options={
                'indexes': [models.Index(fields=['trace_id'], name='agent_trace_trace'), models.Index(fields=['created_at'], name='agent_trace_age')],
            },
        ),
        migrations.CreateModel(
            name='DispatchDecision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('test', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('trace_id', models.CharField(max_length=32)),
                ('position', models.PositiveSmallIntegerField(default=0)),
                ('message_id', models.BigIntegerField(null=True)),
                ('conversation_id', models.BigIntegerField()),
                ('property_id', models.BigIntegerField()),
                ('person_id', models.BigIntegerField(null=True)),
                ('unit_id', models.BigIntegerField(null=True)),
                ('channel', models.CharField(choices=[('sms', 'Text'), ('email', 'Email'), ('telegram', 'Telegram'), ('voice', 'Call')], max_length=10)),
                ('source', models.CharField(choices=[('twilio', 'Twilio'), ('ses', 'SES'), ('telegram', 'Telegram'), ('elevenlabs', 'ElevenLabs'), ('api', 'API'), ('simulate', 'Simulate'), ('lab', 'Pipeline Lab'), ('replay', 'Replay')], max_length=12)),
                ('tier', models.CharField(choices=[('staff', 'Staff'), ('handyman', 'Handyman'), ('vendor', 'Vendor'), ('resident', 'Resident'), ('claimant', 'Claimant'), ('prospect', 'Prospect')], max_length=10)),
                ('rung', models.CharField(choices=[('safety', 'Safety'), ('identity', 'Identity'), ('domain', 'Domain'), ('workflow', 'Workflow'), ('default', 'Default lane')], max_length=10)),
                ('domain', models.CharField(choices=[('maintenance', 'Maintenance'), ('renewal', 'Renewal'), ('tour', 'Tour'), ('office', 'Office'), ('leasing', 'Leasing')], max_length=12)),
                ('target', models.CharField(choices=[('new', 'New'), ('existing', 'Existing'), ('reply', 'Reply'), ('troubleshoot', 'Troubleshoot'), ('escalate', 'Escalate'), ('ask', 'Ask')], max_length=12)),
                ('reason', models.CharField(choices=[('emergency_phrase', 'an emergency phrase matched'), ('emergency_classified', 'the safety classifier was sure'), ('emergency_by_policy', 'this property treats it as an emergency'), ('emergency_raised', 'the reasoner raised the safety level'), ('page_acknowledged', 'it acknowledged a page'), ('reaction', 'it was a reaction to one of our texts'), ('machine_mail', 'it was a bounce, an auto-reply or bulk mail'), ('nothing_new', 'it held no new words or photos'), ('opt_out', 'the sender opted out'), ('opt_in', 'the sender opted back in'), ('help_keyword', 'the sender texted HELP'), ('test_menu', 'it was for the test menu'), ('test_data_refused', 'this property does not allow test data'), ('contact_shared', 'the sender shared their own contact'), ('taken_over', 'staff have taken the conversation over'), ('clara_paused', 'Clara is paused at this property'), ('reply_cap', 'the sender is past the cap on automatic replies'), ('claim_incomplete', 'a claim of residency lacks a name or a unit'), ('claim_pending', 'a claim of residency is waiting for staff'), ('claim_rejected', 'staff could not confirm the claim'), ('claim_confirmed', 'the claim was confirmed and the held request filed'), ('holder_answered', 'a lease holder answered our question about a claim'), ('not_their_property', 'the sender does not work at that property'), ('bound_context', 'the conversation was already bound to it'), ('only_candidate', 'it was the only candidate'), ('named_unit', 'the sender named the unit'), ('named_number', 'the sender named the work order'), ('recent_outbound', 'we texted the sender about it in the last 24 hours'), ('answered_our_question', "it answered Clara's question"), ('awaited_answer', "the technician was waiting for the resident's answer"), ('matched_problem', 'it describes the same problem'), ('several_candidates', 'there were several candidates'), ('conflicting_signal', 'it named another unit than the bound one'), ('no_candidate', 'nothing open fits it'), ('new_problem', 'it describes a problem that no open order covers'), ('problem_returned', 'a finished repair did not hold'), ('too_vague', 'it does not say what is wrong'), ('unit_unknown', 'it does not say which unit'), ('quick_fix', 'a safe one-step fix exists'), ('quick_fix_worked', 'the one-step fix worked'), ('quick_fix_failed', 'the one-step fix did not work'), ('no_answer', "the sender did not answer Clara's question in time"), ('rating', 'it rated a finished repair'), ('plate_listed', 'the sender asked what is open'), ('notice_reply', 'it replied to a notice'), ('commitment', 'staff promised to do something later'), ('tour_offered', 'the sender asked for a tour'), ('tour_booked', 'the sender chose a free time'), ('tour_confirmed', 'the sender confirmed their tour'), ('tour_cancelled', 'the sender cancelled their tour'), ('on_file', 'the answer is on file'), ('not_on_file', 'the answer is not on file'), ('always_routed', 'the topic always goes to a person'), ('neutral_pointer', 'crime and schools get one neutral pointer'), ('asked_for_person', 'the sender asked for a person'), ('for_the_office', 'it is a renewal or office matter'), ('small_talk', 'it was a greeting or thanks'), ('not_understood', 'Clara could not place it'), ('fail_open', 'a lane failed, so it fell to the default lane'), ('kept_crashing', 'it crashed its worker three times')], max_length=30)),
                ('confidence', models.FloatField()),
                ('intent_chunk', models.CharField(max_length=200)),
                ('work_order', models.BigIntegerField(null=True)),
                ('candidates', models.JSONField(default=list)),
                ('engine', models.CharField(max_length=10)),
                ('engine_version', models.CharField(max_length=100)),
                ('fell_back', models.CharField(blank=True, max_length=30)),
                ('latency_ms', models.FloatField()),
                ('model_calls', models.PositiveSmallIntegerField(default=0)),
                ('cost', models.FloatField(default=0)),
                ('ladder', models.JSONField(default=list)),
                ('context', models.JSONField(default=dict)),
            ],
            options={
                'indexes': [models.Index(fields=['trace_id'], name='decision_trace'), models.Index(fields=['property_id', 'id'], name='decision_property'), models.Index(condition=models.Q(('person_id__isnull', False)), fields=['person_id', 'id'], name='decision_person'), models.Index(condition=models.Q(('unit_id__isnull', False)), fields=['unit_id', 'id'], name='decision_unit'), models.Index(fields=['conversation_id', 'id'], name='decision_conversation'), models.Index(condition=models.Q(('work_order__isnull', False)), fields=['work_order'], name='decision_order'), models.Index(fields=['created_at'], name='decision_time'), models.Index(fields=['reason', 'id'], name='decision_reason'), models.Index(condition=models.Q(('test', True)), fields=['id'], name='decision_test')],
            },
        ),
    ]
