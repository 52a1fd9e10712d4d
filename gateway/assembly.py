"""Builds the gateway's parts from the settings. A part that cannot be built names the setting at fault."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aiohttp import ClientSession

from adapters.errors import Misconfigured
from adapters.ports import Platform
from agent_core.code import Codebase
from agent_core.memory import Memory
from gateway.access.allowlist import Allowlist
from gateway.access.audit import Audit
from gateway.access.gate import Gate
from gateway.budgets import Budgets
from gateway.commands.call import Services
from gateway.files import prepare_data_dir
from gateway.queue.dead_letters import DeadLetters
from gateway.queue.queue import Queue
from gateway.repositories import open_codebase
from gateway.settings.schema import Settings, revealed, variable
from gateway.store.connection import Store, open_store
from gateway.telemetry.metrics import Metrics
from gateway.turns.answers import AgentAnswerer, Answerer, SearchAnswerer
from gateway.turns.responder import Responder

# The model layer and the platforms' SDKs take seconds to import, so each is imported only where it is used.
if TYPE_CHECKING:
    from agent_core.model import Models


@dataclass(frozen=True)
class Base:
    """What every process needs."""

    settings: Settings
    store: Store
    audit: Audit
    allowlist: Allowlist
    queue: Queue
    dead_letters: DeadLetters
    budgets: Budgets
    metrics: Metrics


@dataclass(frozen=True)
class Answering:
    """What a process needs to answer messages."""

    responder: Responder
    memory: Memory
    codebase: Codebase


@asynccontextmanager
async def open_base(settings: Settings) -> AsyncIterator[Base]:
    prepare_data_dir(settings.data_dir)
    async with open_store(settings) as store:
        audit, queue, metrics = Audit(store, settings.max_audit_records), Queue(store, settings), Metrics()
        allowlist = Allowlist(store, audit, settings.fixed_entries())
        dead_letters, budgets = DeadLetters(store, queue, audit), Budgets(store, settings, metrics)
        yield Base(settings, store, audit, allowlist, queue, dead_letters, budgets, metrics)


@asynccontextmanager
async def open_answering(base: Base, gate: Gate) -> AsyncIterator[Answering]:
    settings = base.settings
    async with AsyncExitStack() as stack:
        models = await stack.enter_async_context(_models(settings)) if settings.model else None
        codebase = await stack.enter_async_context(open_codebase(settings))
        complete = models.complete if models else None
        memory = Memory(base.store.redis, base.store.prefix, complete=complete, limits=settings.memory)
        answerer: Answerer = SearchAnswerer(codebase)
        if models:
            from agent_core.factory import AgentFactory

            answerer = AgentAnswerer(AgentFactory(models, codebase, memory))
        _check_bindings(settings, codebase)
        services = Services(base.allowlist, base.audit, memory, base.queue, base.budgets, codebase.names)
        yield Answering(Responder(settings, gate, services, answerer), memory, codebase)


def build_platforms(settings: Settings, http: ClientSession) -> list[Platform]:
    platforms: list[Platform] = []
    if settings.feishu_app_id and settings.feishu_app_secret:
        from adapters.feishu import Feishu

        platforms.append(
            Feishu(
                http,
                app_id=settings.feishu_app_id,
                app_secret=settings.feishu_app_secret.get_secret_value(),
                domain=settings.feishu_domain,
                verification_token=revealed(settings.feishu_verification_token),
                encrypt_key=revealed(settings.feishu_encrypt_key),
            )
        )
    if settings.slack_bot_token:
        from adapters.slack import Slack

        platforms.append(
            Slack(
                http,
                bot_token=settings.slack_bot_token.get_secret_value(),
                app_token=revealed(settings.slack_app_token),
                signing_secret=revealed(settings.slack_signing_secret),
                api_url=settings.slack_api_url,
            )
        )
    return platforms


def _models(settings: Settings) -> "Models":
    from agent_core.model import ModelConfigError, Models, ModelSpec

    names = [name for name in ("model", "fallback_model") if getattr(settings, name)]
    specs = [
        ModelSpec(
            getattr(settings, name),
            getattr(settings, f"{name}_base_url"),
            revealed(getattr(settings, f"{name}_api_key")),
        )
        for name in names
    ]
    try:
        return Models(specs)
    except ModelConfigError as error:
        setting = f"{names[error.index]}_{error.field}".removesuffix("_name")
        raise Misconfigured(f"{variable(setting)}: {error}") from None


def _check_bindings(settings: Settings, codebase: Codebase) -> None:
    for chat, binding in settings.chats.items():
        where = f"chats.{chat} in menshen.toml"
        if unknown := sorted((binding.repos or frozenset()) - set(codebase.names)):
            choices = ", ".join(codebase.names)
            raise Misconfigured(
                f"{where}: MENSHEN_REPOS has no repository {unknown[0]}. Choose from {choices}."
            )
        if binding.preset is not None:
            from agent_core.presets import describe_presets

            if binding.preset not in (presets := describe_presets()):
                choices = ", ".join(presets)
                raise Misconfigured(f"{where}: there is no preset {binding.preset}. Choose from {choices}.")
