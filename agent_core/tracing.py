"""OpenTelemetry spans, which cost next to nothing until an application sets a provider."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.util.types import AttributeValue

_tracer = trace.get_tracer("menshen")


@contextmanager
def span(
    name: str, attributes: Mapping[str, AttributeValue], parent: Context | None = None
) -> Iterator[trace.Span]:
    """Of an error it records only the type, since the text may quote a message."""
    with _tracer.start_as_current_span(
        name, parent, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
