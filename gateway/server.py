"""`menshen serve`: the HTTP routes, the platforms' sockets and the workers, in one process or apart."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from enum import StrEnum
from urllib.request import getproxies

import structlog
from aiohttp import ClientSession, ClientTimeout, DummyCookieJar, TCPConnector, web
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from adapters.errors import Misconfigured, PassingError
from adapters.ports import Platform
from gateway.access.gate import Gate
from gateway.api.access import access_routes
from gateway.api.approvals import approval_routes
from gateway.api.dead_letters import dead_letter_routes
from gateway.api.health import health_routes
from gateway.api.knowledge import knowledge_routes
from gateway.api.metrics import metrics_routes
from gateway.api.middleware import bearer, errors
from gateway.api.search import search_routes
from gateway.assembly import build_platforms, open_services
from gateway.base import Base, open_base
from gateway.commands.call import Services
from gateway.files import kept_secret
from gateway.queue.jobs import Lane
from gateway.queue.worker import Worker
from gateway.settings.schema import Settings, revealed
from gateway.store.durability import durability_warnings
from gateway.telemetry.traces import exporting_traces
from gateway.turns.intake import Intake
from gateway.turns.responder import Responder
from gateway.turns.runner import Runner
from gateway.turns.summaries import queue_summaries

log = structlog.get_logger()

CONTROL_CAPACITY = 64
PLATFORM_START_SECONDS = 8
# Until its index is built, a new replica would hold up searches that the others could answer.
WARM_SECONDS = 10
ADDRESS_VARIABLES = {"feishu": "FEISHU_DOMAIN", "slack": "SLACK_API_URL"}


class ServerRole(StrEnum):
    ALL = "all"
    INGRESS = "ingress"
    WORKER = "worker"


async def serve(settings: Settings, role: ServerRole, on_serving: Callable[[asyncio.Event], None]) -> None:
    """Start, pass `on_serving` an event, serve until it is set, and drain. Until then, cancel to stop."""
    stop = asyncio.Event()
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(exporting_traces())
        base = await stack.enter_async_context(open_base(settings))
        platforms = build_platforms(settings, await stack.enter_async_context(_session()))
        for platform in platforms:
            await _start(platform)
        gate, services = Gate(base.allowlist), None
        if role is not ServerRole.INGRESS:
            services = await stack.enter_async_context(open_services(base, gate, platforms))
            await services.codebase.warm(WARM_SECONDS)
        intake = Intake(
            settings, base.store, gate, base.allowlist, base.requests, base.audit, base.queue, base.metrics
        )
        listening = [] if role is ServerRole.WORKER else platforms
        routes = [
            *health_routes(base.store, listening, stop),
            *metrics_routes(base.metrics, base.queue),
            *access_routes(base.store, base.allowlist, base.audit),
            *dead_letter_routes(base.dead_letters),
            *approval_routes(base),
            *knowledge_routes(base, services.codebase if services else None),
            *search_routes(services.codebase if services else None),
            *(route for platform in listening for route in platform.routes(intake.admit)),
        ]
        await stack.enter_async_context(_site(settings, routes))
        await _announce(base, role)
        on_serving(stop)

        try:
            async with asyncio.TaskGroup() as tasks:
                until_stop = [tasks.create_task(platform.listen(intake.admit)) for platform in listening]
                if services:
                    for worker in _workers(base, services, platforms):
                        tasks.create_task(worker.work(stop, settings.drain_seconds))
                    until_stop.append(tasks.create_task(queue_summaries(services.memory, base.queue)))
                    until_stop.append(tasks.create_task(services.tender.watch()))
                await stop.wait()
                for task in until_stop:
                    task.cancel()
        except* Misconfigured as group:
            raise group.exceptions[0] from None


def _workers(base: Base, services: Services, platforms: Sequence[Platform]) -> list[Worker]:
    outlets, patience = {platform.name: platform for platform in platforms}, base.settings.delivery_seconds
    capacities = {Lane.TURNS: base.settings.max_worker_turns, Lane.CONTROL: CONTROL_CAPACITY}
    runner = Runner(
        Responder(services), services.memory, base.budgets, outlets, base.metrics, base.activity, patience
    )
    return [Worker(base.queue, lane, capacity, runner.run) for lane, capacity in capacities.items()]


def _session() -> ClientSession:
    return ClientSession(
        connector=TCPConnector(limit=256),
        timeout=ClientTimeout(total=30),
        cookie_jar=DummyCookieJar(),
        trust_env="https" in getproxies(),  # Consulting the environment costs a thread for each request.
    )


async def _start(platform: Platform) -> None:
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(PassingError),
        stop=stop_after_delay(PLATFORM_START_SECONDS),
        wait=wait_exponential(0.5, max=2),
        reraise=True,
    )
    try:
        await retrying(platform.start)
    except PassingError as error:
        cause = f"{platform.name} cannot be reached ({error})"
        raise Misconfigured(
            f"{ADDRESS_VARIABLES[platform.name]}: {cause}. Check it and the network."
        ) from None


@asynccontextmanager
async def _site(settings: Settings, routes: Sequence[web.RouteDef]) -> AsyncIterator[None]:
    if not (token := revealed(settings.admin_token)):
        token = kept_secret(file := settings.data_dir / "admin-token")
        log.info("MENSHEN_ADMIN_TOKEN is unset, so the API takes a generated token", file=str(file))
    app = web.Application(middlewares=[errors, bearer(token)], client_max_size=settings.max_body_bytes)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=3)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            cause = f"cannot listen on {settings.host}:{settings.port} ({error})"
            raise Misconfigured(f"MENSHEN_HOST, MENSHEN_PORT: {cause}. Choose another address.") from None
        yield
    finally:
        await runner.cleanup()


async def _announce(base: Base, role: ServerRole) -> None:
    settings = base.settings
    for warning in await durability_warnings(base.store):
        log.warning(warning)
    if not settings.platforms:
        log.warning("no platform is on: set FEISHU_APP_ID or SLACK_BOT_TOKEN")
    elif not await base.allowlist.admins():
        log.warning("there is no admin: message the bot to learn your id, then put it in MENSHEN_ADMINS")
    if not settings.model and role is not ServerRole.INGRESS:
        log.warning("MENSHEN_MODEL is unset, so questions get search hits and not answers")
    log.info("serving", address=f"{settings.host}:{settings.port}", role=role, platforms=settings.platforms)
