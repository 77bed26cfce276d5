from django.db.models import F

from knowledge.portfolio.models import Property

NEXT_REVISION = F("revision") + 1


def lock_property(property_id: int) -> None:
    """Lock the property row until the transaction ends. Acquire it before any other row lock."""
    Property.objects.filter(pk=property_id).update(revision=NEXT_REVISION)


def lock_if_unchanged(property: Property) -> bool:
    """Acquire the lock only if the stored revision equals `property.revision`. Return whether it was acquired."""
    return bool(Property.objects.filter(pk=property.pk, revision=property.revision).update(revision=NEXT_REVISION))
