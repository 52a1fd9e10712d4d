"""From specs to Pydantic AI's models, all on one aiohttp transport."""

import inspect
import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol
from urllib.parse import urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from agent_core.model.batching import read_in_batches
from agent_core.model.endpoint import Endpoint
from agent_core.model.errors import ModelConfigError
from agent_core.model.request import ModelSpec

CONNECT_SECONDS = 5
_URL_PARAMETERS = ("base_url", "azure_endpoint", "api_base")
_SELF_HOSTED = ("ollama", "vllm")


class Transport(Protocol):
    async def aclose(self) -> None: ...


def connect(specs: Sequence[ModelSpec], silence: float) -> tuple[Transport, list[Endpoint]]:
    for index, spec in enumerate(specs):
        _check_form(index, spec)
    classes = [_provider_class(index, spec) for index, spec in enumerate(specs)]
    # Either SDK's client serves both, so take it from the one that is loaded anyway.
    sdk = import_module("anthropic" if specs[0].name.startswith("anthropic:") else "openai")
    transport = sdk.DefaultAioHttpClient(
        timeout=sdk.Timeout(silence, connect=CONNECT_SECONDS), event_hooks={"response": [read_in_batches]}
    )
    return transport, [
        _endpoint(index, spec, _provider(index, spec, classes[index], transport))
        for index, spec in enumerate(specs)
    ]


def _check_form(index: int, spec: ModelSpec) -> None:
    if not re.fullmatch(r"[^\s:]+:\S+", spec.name):
        raise ModelConfigError(index, "name", "write it as provider:name, such as openai-chat:gpt-4.1")
    if spec.base_url and not _is_http_url(spec.base_url):
        raise ModelConfigError(index, "base_url", "write a URL, such as http://localhost:11434/v1")
    if spec.api_key and not re.fullmatch(r"[!-~]+", spec.api_key):
        raise ModelConfigError(index, "api_key", "it holds a space or a character that no key has")


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False


def _provider_class(index: int, spec: ModelSpec) -> type[Provider[Any]]:
    name = spec.name.partition(":")[0]
    try:
        return infer_provider_class(name)
    except (ValueError, UserError):
        known = "openai, openai-chat, anthropic, deepseek, moonshotai, alibaba, ollama or vllm"
        raise ModelConfigError(index, "name", f"{name!r} is no provider: use one such as {known}") from None
    except ImportError as error:
        raise ModelConfigError(index, "name", _one_line(error)) from None


def _provider(index: int, spec: ModelSpec, kind: type[Provider[Any]], transport: Transport) -> Provider[Any]:
    name = spec.name.partition(":")[0]
    accepted = inspect.signature(kind).parameters
    if not {"api_key", "http_client"} <= accepted.keys():
        raise ModelConfigError(index, "name", f"{name} is not supported: it is not reached with an API key")
    options: dict[str, Any] = {"http_client": transport, "api_key": spec.api_key or None}
    keyless = not spec.api_key and not kind.credential_from_env()
    if spec.base_url:
        parameter = next((each for each in _URL_PARAMETERS if each in accepted), None)
        if parameter is None:
            raise ModelConfigError(index, "base_url", f"{name} takes none: unset it, or use openai-chat")
        options[parameter] = spec.base_url
        if keyless:
            options["api_key"] = "none"  # the SDKs insist on a key, and a local server ignores it
    try:
        return kind(**options)
    except UserError as error:
        if name in _SELF_HOSTED:
            raise ModelConfigError(index, "base_url", f"{name} needs its server's URL") from None
        if keyless and not spec.base_url:
            raise ModelConfigError(index, "api_key", f"{name} needs an API key") from None
        raise ModelConfigError(index, "name", _one_line(error)) from None


def _endpoint(index: int, spec: ModelSpec, provider: Provider[Any]) -> Endpoint:
    try:
        model: Model = infer_model(spec.name, lambda _: provider)
    except (UserError, ImportError) as error:
        raise ModelConfigError(index, "name", _one_line(error)) from None
    provider.client.max_retries = 0
    if not spec.name.startswith("anthropic:"):
        from agent_core.model.chat_completions import OpenAIChatModel, mended

        if isinstance(model, OpenAIChatModel):
            return Endpoint(spec.name, mended(model, provider), speaks_chat=True)
    return Endpoint(spec.name, model, speaks_chat=False)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
