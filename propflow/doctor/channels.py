"""Checks of each channel's settings, provider account and webhook URL."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial, singledispatch
from urllib.parse import urldefrag, urlsplit

import requests
from django.conf import settings
from django.utils import timezone
from django.utils.text import get_text_list
from twilio.base.exceptions import TwilioException

from conversations.channels.base import Adapter, SendError
from conversations.channels.email.adapter import Email, get_aws_client
from conversations.channels.registry import ADAPTERS
from conversations.channels.telegram.adapter import Telegram, call_bot_api, get_token_variable_name
from conversations.channels.twilio import Twilio, get_account_client
from conversations.channels.voice import Voice
from conversations.models import Outbound
from knowledge.portfolio.addresses import format_address
from knowledge.portfolio.models import Property
from propflow.doctor.check_result import CheckResult, CheckState


def _build_unconfigured_result(
    missing: list[str], *, is_partly_configured: bool, addresses: dict[str, str]
) -> CheckResult:
    state, summary = (
        (CheckState.BROKEN, "It is half set up.")
        if is_partly_configured
        else (CheckState.OFF, "Nothing is sent or received.")
    )
    return CheckResult(state, summary, [f"Set {get_text_list([*missing], 'and')}."], addresses)


def _check_public_url(result: CheckResult) -> None:
    if not settings.PUBLIC_URL.startswith("https://"):
        result.add_problem(
            CheckState.WARNING, "Set PUBLIC_URL to the https address where the provider can reach PropFlow."
        )


def _check_sends(result: CheckResult, properties: Sequence[Property], adapter: Adapter) -> CheckResult:
    channels = [other.channel for other in ADAPTERS.values() if other.reply_channel == adapter.channel]
    failed = Outbound.objects.filter(
        status=Outbound.Status.FAILED,
        not_before__gt=timezone.now() - timedelta(days=1),
        conversation__channel__in=channels,
        conversation__property__in=properties,
        test=False,
    )
    if latest := failed.last():
        result.add_problem(
            CheckState.WARNING, f"Sends that failed in the last day: {failed.count():,}. The latest: {latest.error}."
        )
    return result


def build_channel_checks() -> dict[str, tuple[str, Callable[[Sequence[Property]], CheckResult]]]:
    return {str(name): (adapter.title, partial(check_channel, adapter)) for name, adapter in ADAPTERS.items()}


@singledispatch
def check_channel(adapter: Adapter, properties: Sequence[Property]) -> CheckResult:
    """Check the settings only. An adapter class registers its own function to check the provider's account too."""
    addresses = {"Webhook": adapter.build_webhook_url()}
    if missing := adapter.list_missing_settings():
        return _build_unconfigured_result(
            missing, is_partly_configured=len(missing) < len(adapter.required_settings), addresses=addresses
        )
    result = CheckResult(CheckState.OK, "Its settings are present.", addresses=addresses)
    _check_public_url(result)
    return _check_sends(result, properties, adapter)


@check_channel.register
def _check_sms(adapter: Twilio, properties: Sequence[Property]) -> CheckResult:
    addresses = {"Each number's “A message comes in”": adapter.build_webhook_url()}
    if missing := adapter.list_missing_settings():
        return _build_unconfigured_result(
            missing, is_partly_configured=len(missing) < len(adapter.required_settings), addresses=addresses
        )
    try:
        numbers = {number.phone_number: number.sms_url for number in get_account_client().incoming_phone_numbers.list()}
    except (TwilioException, requests.RequestException) as error:
        summary = "Twilio refused the request." if isinstance(error, TwilioException) else "Twilio cannot be reached."
        return CheckResult(
            CheckState.BROKEN, summary, ["Check TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN and the network."], addresses
        )
    result = CheckResult(CheckState.OK, "Twilio accepts the credentials.", addresses=addresses)
    _check_public_url(result)
    for property in properties:
        label = f"{property}: {format_address(property.sms or '')}"
        if not property.sms:
            result.add_problem(CheckState.WARNING, f"{property} has no number. Add it in Set-up.")
        elif property.sms not in numbers:
            result.add_problem(CheckState.BROKEN, f"{label} is not a number of this Twilio account.")
        elif urldefrag(numbers[property.sms] or "").url != urldefrag(adapter.build_webhook_url()).url:
            result.add_problem(
                CheckState.WARNING, f"{label} does not point here. Register the address below on it or its service."
            )
    return _check_sends(result, properties, adapter)


@check_channel.register
def _check_email(adapter: Email, properties: Sequence[Property]) -> CheckResult:
    url = urlsplit(adapter.build_webhook_url())
    subscription = url._replace(netloc=f"<SES_WEBHOOK_SECRET>@{url.netloc}").geturl()
    addresses = {} if settings.SES_QUEUE_URL else {"The SNS topic's subscription": subscription}
    missing = adapter.list_missing_inbound_settings()
    if not adapter.is_configured():
        return _build_unconfigured_result(
            missing, is_partly_configured=bool(settings.SES_TOPIC_ARNS or settings.SES_QUEUE_URL), addresses=addresses
        )
    result = CheckResult(CheckState.OK, f"SES accepts the credentials in {settings.SES_REGION}.", addresses=addresses)
    if missing:
        result.add_problem(CheckState.WARNING, f"To receive mail, set {' and '.join(missing)}.")
    if not settings.SES_QUEUE_URL:
        _check_public_url(result)
    _check_aws(result, properties)
    return _check_sends(result, properties, adapter)


def _check_aws(result: CheckResult, properties: Sequence[Property]) -> None:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        pages = get_aws_client("ses", settings.SES_REGION).get_paginator("list_identities").paginate()
        identities = {name.lower() for page in pages for name in page["Identities"]}
        if settings.SES_QUEUE_URL:
            get_aws_client("sqs", settings.SES_REGION).get_queue_attributes(QueueUrl=settings.SES_QUEUE_URL)
    except (BotoCoreError, ClientError) as error:
        cause = error.response["Error"]["Code"] if isinstance(error, ClientError) else type(error).__name__
        result.summary = f"AWS did not accept the request ({cause})."
        required_actions = "ses:ListIdentities" + (" and sqs:GetQueueAttributes" if settings.SES_QUEUE_URL else "")
        fix = f"Check SES_REGION, SES_QUEUE_URL, and that the credentials allow {required_actions}."
        result.add_problem(CheckState.WARNING if cause.startswith("AccessDenied") else CheckState.BROKEN, fix)
        return
    for property in properties:
        if property.email and identities.isdisjoint(_list_ses_identities(property.email)):
            result.add_problem(CheckState.BROKEN, f"{property}: verify {property.email}, or its domain, in SES.")


def _list_ses_identities(address: str) -> list[str]:
    """Return the SES identities that authorise sending from `address`: itself, its domain and parent domains."""
    labels = address.rpartition("@")[2].split(".")
    return [address, *(".".join(labels[start:]) for start in range(len(labels)))]


@check_channel.register
def _check_telegram(adapter: Telegram, properties: Sequence[Property]) -> CheckResult:
    if missing := adapter.list_missing_settings():
        return _build_unconfigured_result(
            missing,
            is_partly_configured=len(missing) == 1,
            addresses={"Each bot's webhook": adapter.build_webhook_url()},
        )
    bot_properties = [property for property in properties if adapter.is_configured(property)]
    result = CheckResult(CheckState.OK, f"Properties with a bot: {len(bot_properties)}.")
    _check_public_url(result)
    if not bot_properties:
        names = ", ".join(map(get_token_variable_name, properties))
        result.add_problem(CheckState.WARNING, f"No token is named for one of your properties. The names are: {names}.")
    for property in bot_properties:
        url = result.addresses[f"{property}'s bot"] = adapter.build_webhook_url(property)
        try:
            webhook = call_bot_api(property, "getWebhookInfo", {})
        except SendError as error:
            result.add_problem(CheckState.BROKEN, f"{property}: {error}. Check {get_token_variable_name(property)}.")
            continue
        if webhook.get("url") != url:
            fix = "call setWebhook with the address below, and TELEGRAM_WEBHOOK_SECRET as its secret_token."
            result.add_problem(CheckState.BROKEN, f"{property}: {fix}")
        elif webhook.get("pending_update_count") and webhook.get("last_error_message"):
            result.add_problem(
                CheckState.WARNING, f"{property}: Telegram cannot deliver. It says: {webhook['last_error_message']}"
            )
    return _check_sends(result, properties, adapter)


@check_channel.register
def _check_voice(adapter: Voice, properties: Sequence[Property]) -> CheckResult:
    url = adapter.build_webhook_url()
    addresses = {"Initiation webhook": f"{url}/initiation", "The agent's tool": f"{url}/tool", "Post-call webhook": url}
    if missing := adapter.list_missing_settings():
        return _build_unconfigured_result(
            missing, is_partly_configured=len(missing) < len(adapter.required_settings), addresses=addresses
        )
    result = CheckResult(
        CheckState.OK, "Both secrets are set. Only a test call can show that ElevenLabs has them.", [], addresses
    )
    _check_public_url(result)
    if not Twilio().is_configured():
        result.add_problem(
            CheckState.WARNING, "Set up texts too: callers are followed up, and staff are paged, by text."
        )
    return result
