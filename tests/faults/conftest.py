from tests.standins.real_server import make_server  # noqa: F401
from tests.standins.temporal import temporal_cli  # noqa: F401
