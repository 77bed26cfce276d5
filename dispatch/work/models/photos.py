from django.db import models

from conversations.models import Photo, Record
from dispatch.work.models.orders import WorkOrder
from dispatch.work.models.turnovers import Turnover
from knowledge.portfolio.models import Person


class FiledPhoto(Record):
    """Links a photo to a work order or a turnover."""

    photo = models.OneToOneField(Photo, models.CASCADE, related_name="filed")
    order = models.ForeignKey(WorkOrder, models.CASCADE, null=True, blank=True, related_name="photos")
    turnover = models.ForeignKey(Turnover, models.CASCADE, null=True, blank=True, related_name="photos")
    author = models.ForeignKey(Person, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["id"]
