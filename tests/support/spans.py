"""Spans in OTLP JSON, written as trees."""

import itertools
import json

TRACE = "ab" * 16
_ids = itertools.count(1)


def span(name, attributes=None, *children, error=None, events=()):
    return {"name": name, "attributes": attributes or {}, "children": children, "error": error, "events": events}


def chat(said=None, calls=(), prompt="Refund A-1", results=(), **more):
    """In the GenAI conventions. A call is (id, name, arguments), and a result (id, text)."""
    parts = [{"type": "text", "content": said}] if said else []
    parts += [{"type": "tool_call", "id": key, "name": name, "arguments": given} for key, name, given in calls]
    sent = [{"role": "user", "parts": [{"type": "text", "content": prompt}]}]
    for key, text in results:
        sent.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": key, "response": text}]})
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.input.messages": json.dumps(sent, ensure_ascii=False),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }
    return span("chat gpt-4o", attributes | more)


def tool(name, arguments=None, *children, result="done", error=None):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.result": result}
    if arguments is not None:
        attributes["gen_ai.tool.call.arguments"] = json.dumps(arguments)
    return span(f"execute_tool {name}", attributes, *children, error=error)


def agent(name, *children, error=None):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(f"invoke_agent {name}", attributes, *children, error=error)


def flattened(*roots, trace=TRACE, parent=None, start_ms=0):
    """Children first, as an exporter sends them. Each start and each end takes a millisecond."""
    clock, spans = itertools.count(start_ms + 1), []

    def add(tree, parent_id):
        written = {"traceId": trace, "spanId": f"{next(_ids):016x}", "name": tree["name"], "flags": 0x100}
        written |= {"startTimeUnixNano": str(next(clock) * 10**6), "attributes": _pairs(tree["attributes"])}
        written["events"] = [{"name": name, "attributes": _pairs(fields)} for name, fields in tree["events"]]
        if parent_id:
            written["parentSpanId"] = parent_id
        if tree["error"]:
            written["status"] = {"code": 2, "message": tree["error"]}
        for child in tree["children"]:
            add(child, written["spanId"])
        spans.append(written | {"endTimeUnixNano": str(next(clock) * 10**6)})

    for root in roots:
        add(root, parent)
    return spans


def export(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def _pairs(attributes):
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value):
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_value, value))}}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}
