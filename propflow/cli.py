"""The `propflow` command, which is also `manage.py`."""

import os
import sys

from django.core.management import execute_from_command_line

from propflow.demo.environment import configure_demo_environment


def main() -> None:
    if sys.argv[1:2] == ["demo"]:
        configure_demo_environment()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "propflow.settings")
    execute_from_command_line(sys.argv)
