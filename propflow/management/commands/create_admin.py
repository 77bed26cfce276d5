from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError

from knowledge.portfolio.models import User
from propflow.dashboard.setup.invitations import LINK_MAX_AGE, build_invitation_link


class Command(BaseCommand):
    help = "Create an admin, and print a one-time link where they choose a password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--email", default="")

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0)
        user = User(username=options["username"], email=options["email"], access=User.Access.ADMIN)
        user.set_unusable_password()
        try:
            user.full_clean()
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        user.save()
        self.stdout.write(
            f"{user} is an admin. With PropFlow running, choose a password within {LINK_MAX_AGE.days} days:"
        )
        self.stdout.write(build_invitation_link(user))
