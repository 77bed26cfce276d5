"""The real settings, for processes that receive SIGKILL on certain texts, as on a crash in a native library."""

import os
import signal
import time
from datetime import timedelta

from django.apps import AppConfig

from propflow.settings import *  # noqa: F403

INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults.crash_settings.CrashInjectionConfig"]  # noqa: F405
# By stage: the word that crashes the worker, and the word that delays it.
TRIGGER_WORDS = {"dispatch": ("gravy", "treacle"), "screen": ("custard", "porridge")}


def _inject_faults(crash_word, delay_word, stage, get_text):
    def run_with_faults(first, *rest):
        if crash_word in get_text(first):
            time.sleep(1)  # Long enough for another message to be in flight too.
            os.kill(os.getpid(), signal.SIGKILL)
        if delay_word in get_text(first):
            time.sleep(3)
        return stage(first, *rest)

    return run_with_faults


class CrashInjectionConfig(AppConfig):
    name = "tests.faults"

    def ready(self):
        from dispatch.pipeline import leases, process, screen

        if os.environ.get("SHORT_LEASES"):
            leases.CONVERSATION_LEASE_DURATION = leases.SCREENING_LEASE_DURATION = timedelta(seconds=6)
        process.dispatch_inbound = _inject_faults(
            *TRIGGER_WORDS["dispatch"], process.dispatch_inbound, lambda turn: turn.text
        )
        screen.extract_message_text = _inject_faults(
            *TRIGGER_WORDS["screen"], screen.extract_message_text, lambda message: message.body
        )
