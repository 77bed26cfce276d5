from django.db import models


class Heartbeat(models.Model):
    """The latest status from any process that runs a component."""

    class Component(models.TextChoices):
        RESERVED = "reserved", "Safety workers"
        WORKERS = "workers", "Workers"
        SWEEP = "sweep", "Sweep"
        ENGINE = "engine", "Local engine"
        TEMPORAL = "temporal", "Temporal and Maestro"

    part = models.CharField(max_length=10, choices=Component, primary_key=True)
    problem = models.CharField(max_length=200, blank=True)  # Empty while the component is healthy.
    at = models.DateTimeField()


class DecisionCounter(models.Model):
    """A single row of totals over the decisions up to `through_id`, so a scrape reads only newer decisions."""

    through_id = models.BigIntegerField(default=0)
    totals = models.JSONField(default=dict)

    class Meta:
        db_table = "runtime_tally"
