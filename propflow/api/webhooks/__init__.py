"""One module for each channel, named by its adapter's `webhook_path`."""

from importlib import import_module

from ninja import NinjaAPI

from conversations.channels.registry import ADAPTERS


def register_routes(api: NinjaAPI) -> None:
    for adapter in ADAPTERS.values():
        api.add_router("/webhooks", import_module(f"{__name__}.{adapter.webhook_path}").router, tags=["Webhooks"])
