"""Detection of emergencies and restricted topics, as pure functions of text."""

from dispatch.safety import emergency_detection, restricted_topics


def warm_up_emergency_classifier() -> None:
    """Compile the emergency rules and load or train their classifier. Blocks while another thread does so."""
    emergency_detection.detect_emergency("hello")


def warm_up_topic_classifier() -> None:
    restricted_topics.detect_restricted_topic("hello")
