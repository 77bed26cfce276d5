from importlib import import_module

from django.apps import AppConfig


class RuntimeConfig(AppConfig):
    name = "propflow.runtime"

    def ready(self) -> None:
        import_module("propflow.celery")  # Configures the Celery app, which every process needs to enqueue jobs.
