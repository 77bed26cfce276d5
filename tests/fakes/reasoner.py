"""A reasoner with a fixed result, so that lane tests do not depend on a trained model."""

from dispatch.reasoners.choose import using
from dispatch.reasoners.types import ReasonerResult, Usage


class FixedReasoner:
    def __init__(self, *segments, answer=None):
        self.segments, self.answer = segments, answer

    def interpret(self, request):
        return ReasonerResult(self.segments, Usage("local", "test"), self.answer)


def send_segments(driver, sender, *segments, answer=None, **fields):
    with using(FixedReasoner(*segments, answer=answer)):
        return driver.send_message(sender, " ".join(each.text for each in segments), **fields)
