"""Uploaded documents and the proposals extracted from them. Neither is used in replies."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from knowledge.fees import Frequency
from knowledge.portfolio.models import Property


class Document(models.Model):
    """Upload metadata. The file and its full text are not stored, because a lease contains personal data."""

    property = models.ForeignKey(Property, models.CASCADE, related_name="documents")
    name = models.CharField(max_length=200)
    engine = models.CharField(max_length=10)  # "local" or "claude".
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    uploaded_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class Proposal(models.Model):
    class Kind(models.TextChoices):
        FEE = "fee"
        CUSTOM_FEE = "custom_fee", "Custom fee"
        SECTION = "section"

    class Status(models.TextChoices):
        PENDING = "pending"
        CONFIRMED = "confirmed"
        DISMISSED = "dismissed"

    document = models.ForeignKey(Document, models.CASCADE, related_name="proposals")
    kind = models.CharField(max_length=10, choices=Kind)
    key = models.CharField(max_length=140)  # The fact that it would set: "pet_rent", "custom:Trash", "section:Pets".
    label = models.CharField(max_length=120)  # The fee's label or name, or the section's title.
    value = models.TextField()  # A fee as a person would type it, or a section's body.
    frequency = models.CharField(max_length=10, choices=Frequency, default=Frequency.ONCE)  # Custom fees only.
    mandatory = models.BooleanField(default=False)  # Custom fees only.
    passage = models.TextField()  # The source text, verbatim.
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    decided_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+")
    decided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.label
