from tests.fakes.real_server import make_server  # noqa: F401
from tests.fakes.temporal import temporal_cli  # noqa: F401
