"""Several workers on a few conversations, with every job published twice and no sweep to recover a lost job."""

import logging
import random
from datetime import timedelta
from queue import Queue
from threading import Thread

import pytest
from django.db import connection

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import Job
from conversations.models import Conversation, Message
from dispatch.models import DispatchDecision, Rung
from dispatch.pipeline.engine_loading import warm_up
from dispatch.pipeline.process import dispatch_conversation
from dispatch.pipeline.screen import run_message_screening

SENDERS = ["+15125550110", "+15125550113", "+15125559876"]
TEXTS = ["thanks", "ok", "my sink is clogged", "you can come in any time", "is there a pool?", "STOP", "START"]
STAGES = {Job.SCREEN: run_message_screening, Job.DISPATCH: dispatch_conversation}


def run_worker_loop(tasks, errors):
    for stage, argument in iter(tasks.get, None):
        try:
            stage(argument)
        except Exception as error:
            errors.append(error)
        tasks.task_done()
    connection.close()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", [1, 2])
def test_concurrent_workers_process_each_message_once_in_order(portfolio, clock, monkeypatch, caplog, seed):
    chance, juniper, tasks, errors = random.Random(seed), portfolio["juniper"], Queue(), []

    def publish_twice(jobs):
        for job, row_id in jobs * 2:
            if job in STAGES:
                tasks.put((STAGES[job], row_id))

    monkeypatch.setattr("conversations.jobs.publish_jobs", publish_twice)
    warm_up()
    workers = [Thread(target=run_worker_loop, args=[tasks, errors], daemon=True) for _ in range(5)]
    [worker.start() for worker in workers]
    for number in range(30):
        sender, body = chance.choice(SENDERS), chance.choice(TEXTS) if number % 10 else "I smell gas"
        store_inbound_message(InboundPackage("sms", "twilio", str(number), sender, juniper.sms, juniper.pk, body))
        if chance.random() < 0.2:
            clock.shift(timedelta(seconds=3))  # Waiting messages are now old enough to require a lease.
        if chance.random() < 0.3:
            tasks.join()
    tasks.join()
    [tasks.put(None) for _ in workers]
    [worker.join() for worker in workers]

    assert errors == [] and not [each for each in caplog.records if each.levelno >= logging.ERROR]
    assert set(Message.objects.values_list("status", flat=True)) == {"done"}
    assert set(Conversation.objects.values_list("claim_token", "claim_attempts")) == {("", 0)}
    decisions = DispatchDecision.objects.filter(position=0).order_by("id")
    assert sorted(each.message_id for each in decisions) == sorted(Message.objects.values_list("id", flat=True))
    for conversation in Conversation.objects.all():
        in_turn = decisions.filter(conversation_id=conversation.pk).exclude(rung=Rung.SAFETY, target="escalate")
        assert list(in_turn) == list(in_turn.order_by("message_id"))
