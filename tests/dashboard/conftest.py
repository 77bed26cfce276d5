from tests.dashboard.fixtures import juniper, make_user, other_property, sign_in  # noqa: F401
from tests.dashboard.template_checks import undefined_template_lookups  # noqa: F401
