"""Spans, made by OpenTelemetry's SDK from what the audit line holds, and no more."""

import os
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, TraceFlags

from proxy import __version__
from proxy.errors import Failure, shorten
from proxy.telemetry.entry import Entry
from proxy.telemetry.traceparent import Parent
from proxy.telemetry.tracing import Traced

PROTOCOL = "http/protobuf"
MAX_QUERY = 1000

# Keys of the audit line, which become `firescreen.KEY`.
_OWN = (
    *("request_id", "policy", "tool", "method", "caller", "team", "user", "status", "code", "rule"),
    *("credits", "cache", "hits", "removed"),
)


class Spans:
    def __init__(self) -> None:
        names = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
        asked = next(filter(None, map(os.environ.get, names)), PROTOCOL).strip()
        if asked != PROTOCOL:
            raise Failure(f"the OTLP protocol {asked} is not supported; use {PROTOCOL}")
        ours = Resource.create({"service.name": "firescreen", "service.version": __version__})
        resource = ours.merge(OTELResourceDetector().detect())  # The operator's names win.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("firescreen", __version__)

    def export(self, traced: Traced) -> None:
        entry, parent, attempts = traced
        began = int(entry.time * 1e6) * 1000
        name = " ".join(filter(None, (entry.route, entry.tool))) or "no route"
        span = self._tracer.start_span(name, _context(parent), SpanKind.SERVER, start_time=began)
        if not span.is_recording():
            return
        span.set_attributes(_attributes(entry))
        if entry.status >= 500:  # A 4xx is the caller's fault, so its span is no error.
            _fail(span, entry.code)
        within = trace.set_span_in_context(span, Context())
        for each in attempts:
            child = self._tracer.start_span(
                f"upstream {each.upstream}",
                within,
                SpanKind.CLIENT,
                {"firescreen.upstream": each.upstream},
                start_time=max(began, each.ended_ns - each.duration_us * 1000),
            )
            if each.code:
                _fail(child, each.code)
            child.end(each.ended_ns)
        span.end(max([began + entry.duration_us * 1000, *(each.ended_ns for each in attempts)]))

    def shut_down(self) -> None:
        self._provider.shutdown()


def _context(parent: Parent | None) -> Context:
    if parent is None:
        return Context()
    trace_id, span_id, flags = (int(each, 16) for each in parent)
    remote = SpanContext(trace_id, span_id, is_remote=True, trace_flags=TraceFlags(flags))
    return trace.set_span_in_context(NonRecordingSpan(remote), Context())


def _attributes(entry: Entry) -> dict[str, Any]:
    found = {f"firescreen.{key}": getattr(entry, key) for key in _OWN} | {"http.route": entry.route}
    if type(entry.query) is str:  # It is set only where queries are audited.
        found["firescreen.query"] = shorten(entry.query, MAX_QUERY)
    return {name: value for name, value in found.items() if type(value) in (str, int)}


def _fail(span: trace.Span, code: str | None) -> None:
    span.set_status(StatusCode.ERROR)
    span.set_attribute("error.type", code or "_OTHER")
