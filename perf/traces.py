"""CPU time and peak memory to import 10,000 traces of 20 spans: python perf/traces.py"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

TRACES = 10_000
SPANS_A_BATCH = 512
TURNS_A_SESSION = 5
ROUNDS = 4


def message(role, text):
    """As LangChain serialises one, with the bulk that real spans have."""
    about = {"token_usage": {"prompt_tokens": 100, "completion_tokens": 10}, "model_name": "gpt-4o", "id": "r" * 30}
    return {"type": role, "data": {"content": text, "additional_kwargs": {}, "response_metadata": about}}


def one_trace():
    """A graph in OpenInference's names: a router, then rounds of a model, a tool and a search, then the answer."""
    question, passage = "Where is order NUMBER?", "Returns are accepted within thirty days of delivery. " * 6
    state = [message("human", question)]
    spans = []

    def add(parent, kind, node, **attributes):
        about = {"session_id": "SESSION", "langgraph_node": node, "langgraph_checkpoint_ns": f"{node}:{'0' * 36}"}
        attributes = {"input.value": json.dumps({"messages": state}), "metadata": json.dumps(about)} | attributes
        pairs = [{"key": "openinference.span.kind", "value": {"stringValue": kind}}]
        for key, value in attributes.items():
            pairs.append({"key": key, "value": {"intValue" if type(value) is int else "stringValue": str(value)}})
        span = {"traceId": "TRACE", "spanId": f"{len(spans) + 1:016x}", "parentSpanId": parent, "name": node}
        times = {"startTimeUnixNano": f"NUMBER{len(spans):06}", "endTimeUnixNano": f"NUMBER{len(spans) + 1:06}"}
        spans.append(span | times | {"attributes": pairs})
        return span["spanId"]

    def call_model(parent, node, **said):
        attributes = {"llm.model_name": "gpt-4o", "llm.token_count.prompt": 100, "llm.token_count.completion": 10}
        for number, sent in enumerate(state):
            attributes[f"llm.input_messages.{number}.message.role"] = sent["type"]
            attributes[f"llm.input_messages.{number}.message.content"] = sent["data"]["content"]
        attributes |= {f"llm.output_messages.0.message.{key}": value for key, value in said.items()}
        add(parent, "LLM", node, **attributes)

    root = add("", "CHAIN", "support", **{"output.value": json.dumps({"messages": [message("ai", "Shipped.")]})})
    call_model(add(root, "CHAIN", "router"), "router", content="orders")
    for number in range(ROUNDS):
        node = add(root, "CHAIN", "orders")
        call = {"id": f"call_{number}", "function.name": "search", "function.arguments": '{"query": "returns"}'}
        call_model(node, "orders", **{f"tool_calls.0.tool_call.{key}": value for key, value in call.items()})
        ran = {"tool.name": "search", "input.value": "returns", "output.value": passage}
        found = {"retrieval.documents.0.document.id": "a.md", "retrieval.documents.0.document.content": passage}
        add(add(node, "TOOL", "tools", **ran), "RETRIEVER", "tools", **found, **{"input.value": "returns"})
        state += [message("ai", ""), message("tool", passage)]
    call_model(root, "orders", content="Shipped.")
    return [json.dumps(span) for span in spans]


def write(path):
    """In the worst order: each trace's spans lie all over the file."""
    spans = one_trace()
    order = [(number, span) for number in range(1, TRACES + 1) for span in spans]
    random.Random(0).shuffle(order)
    with path.open("w") as file:
        for start in range(0, len(order), SPANS_A_BATCH):
            batch = []
            for number, span in order[start : start + SPANS_A_BATCH]:
                span = span.replace("TRACE", f"{number:032x}").replace("SESSION", f"s{number // TURNS_A_SESSION}")
                batch.append(span.replace("NUMBER", str(number)))
            file.write('{"resourceSpans": [{"scopeSpans": [{"spans": [' + ",".join(batch) + "]}]}]}\n")
    return len(order)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as project:
        source = Path(project, "traces.jsonl")
        spans = write(source)
        command = [sys.executable, "-m", "evalrun", "import", source.name, "--to", "suite"]
        _, status, used = os.wait4(subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL).pid, 0)
        cases = Path(project, "suite/outputs.jsonl").read_bytes().count(b"\n")
        print(f"{spans:,} spans in {source.stat().st_size >> 20} MB became {cases:,} cases")
    seconds, code = used.ru_utime + used.ru_stime, os.waitstatus_to_exitcode(status)
    print(f"exit {code}, {seconds:.1f} s of CPU, {used.ru_maxrss >> 10} MB")
