"""The reply templates: shared ones in `templates/`, and each lane's own in its `replies/` directory."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from django.conf import settings

from knowledge.data_files import load_toml

SHARED_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def get_lane_directory(package: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"DISPATCH_LANES lists {package!r}, which is not an importable package.")
    return Path(spec.origin).parent


@cache
def load_template_catalog(lane_packages: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """Return templates by "file.name" and then by language. Templates for staff have English only."""
    directories = [SHARED_TEMPLATE_DIRECTORY, *(get_lane_directory(package) / "replies" for package in lane_packages)]
    return {
        f"{path.stem}.{name}": template if isinstance(template, dict) else {"en": template}
        for directory in directories
        for path in directory.glob("*.toml")
        for name, template in load_toml(directory, path.stem).items()
    }


def render_template(key: str, language: str = "en", /, **values: object) -> str:
    translations = load_template_catalog(settings.DISPATCH_LANES)[key]
    return translations.get(language, translations["en"]).format(**values)
