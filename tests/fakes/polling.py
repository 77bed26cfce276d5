import time


def wait_until(check, timeout=240):
    """Poll `check` and return its first truthy result. `timeout` only guards against a hang."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, (
            f"Timed out waiting for the condition on line {check.__code__.co_firstlineno}."
        )
        time.sleep(0.05)
    return value
