"""Writes an agent's run in each protocol, as a stream and as a whole reply."""

import json
from dataclasses import dataclass


@dataclass
class Turn:
    """One call of the model, and the tool that it used, if any."""

    pieces: list
    call_id: str | None = None
    tool: str | None = None
    arguments: dict | None = None
    result: str | None = None
    was_cut_off: bool = False

    @property
    def text(self):
        return "".join(self.pieces)

    @property
    def argument_pieces(self):
        text = json.dumps(self.arguments)
        return [text[:3], text[3:]]

    def reason(self, stop, tool, length):
        if self.was_cut_off:
            return length
        return tool if self.tool else stop


def random_run(random, tools):
    def pieces():
        words = ["Mar", "ta ", "Jonas", ' "so" ', "{}", "ø", "\n", "42"]
        return [random.choice(["A", "The"]), *random.choices(words, k=random.randint(0, 3)), "."]

    turns = []
    for number in range(tools):
        arguments = {"order": f"A-{random.randint(1, 9)}", "items": [1, {"n": number}]}
        turns.append(Turn(pieces(), f"c{number}", random.choice(["look", "refund"]), arguments, f"result {number}"))
    return [*turns, Turn(pieces())]


OPENAI_USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
USAGE = {"input_tokens": 100, "output_tokens": 10}
CAMEL_USAGE = {"inputTokens": 100, "outputTokens": 10}


def _openai_call(turn):
    function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
    return {"id": turn.call_id, "type": "function", "function": function}


def chat(run):
    events = []
    for number, turn in enumerate(run):
        deltas = [{"role": "assistant"}, *({"content": piece} for piece in turn.pieces)]
        if turn.tool:
            deltas.append({"tool_calls": [{"index": 0, "id": turn.call_id, "function": {"name": turn.tool}}]})
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in turn.argument_pieces]
        about, reason = {"id": f"r{number}", "model": "m"}, turn.reason("stop", "tool_calls", "length")
        events += [about | {"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
        events.append(about | {"choices": [{"delta": {}, "finish_reason": reason}], "usage": OPENAI_USAGE})
    message = {"role": "assistant", "content": turn.text, "tool_calls": [_openai_call(turn)] if turn.tool else None}
    return events, about | {"choices": [{"message": message, "finish_reason": reason}], "usage": OPENAI_USAGE}


def responses(run):
    """With tools that the vendor runs, and commentary before each."""
    opened = {"id": "r", "object": "response", "model": "m", "status": "in_progress", "output": []}
    events, output = [{"type": "response.created", "response": opened}], []

    def add(item, *between):
        index = {"output_index": len(output)}
        begun = {key: item[key] for key in item.keys() - {"content", "arguments", "output"}}
        events.append({"type": "response.output_item.added", "item": begun} | index)
        events.extend(event | index for event in between)
        events.append({"type": "response.output_item.done", "item": item} | index)
        output.append(item)

    for turn in run:
        phase = "commentary" if turn.tool else "final_answer"
        content = [{"type": "output_text", "text": turn.text}]
        deltas = [{"type": "response.output_text.delta", "delta": piece} for piece in turn.pieces]
        add({"type": "message", "role": "assistant", "phase": phase, "content": content}, *deltas)
        call = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        if turn.result:
            add({"type": "mcp_call", "id": turn.call_id, "output": turn.result} | call)
        elif turn.tool:
            add({"type": "function_call", "call_id": turn.call_id} | call)
    status = "incomplete" if any(turn.was_cut_off for turn in run) else "completed"
    whole = opened | {"status": status, "output": output, "usage": USAGE}
    return [*events, {"type": f"response.{status}", "response": whole}], whole


def anthropic(run):
    """With tools that the vendor runs."""
    opened = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    events = [{"type": "message_start", "message": opened | {"usage": USAGE | {"output_tokens": 1}}}]
    content = []

    def add(block, begun, deltas=()):
        index = {"index": len(content)}
        events.append({"type": "content_block_start", "content_block": block | begun} | index)
        events.extend({"type": "content_block_delta", "delta": delta} | index for delta in deltas)
        events.append({"type": "content_block_stop"} | index)
        content.append(block)

    for turn in run:
        add(
            {"type": "thinking", "thinking": "Oslo"}, {"thinking": ""}, [{"type": "thinking_delta", "thinking": "Oslo"}]
        )
        add({"type": "text", "text": turn.text}, {"text": ""}, [{"type": "text_delta", "text": p} for p in turn.pieces])
        if turn.tool:
            use = {"type": "mcp_tool_use", "id": turn.call_id, "name": turn.tool, "input": turn.arguments}
            add(use, {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in turn.argument_pieces])
        if turn.result:
            result = [{"type": "text", "text": turn.result}]
            add({"type": "mcp_tool_result", "tool_use_id": turn.call_id, "content": result}, {})
    was_cut_off = any(turn.was_cut_off for turn in run)
    ending = {"stop_reason": "max_tokens" if was_cut_off else turn.reason("end_turn", "tool_use", None)}
    events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}}, {"type": "message_stop"}]
    return events, opened | ending | {"content": content, "usage": USAGE}


def gemini(run):
    def reply(parts, written, **candidate):
        usage = {"promptTokenCount": 100, "candidatesTokenCount": written}
        candidates = [{"content": {"role": "model", "parts": parts}} | candidate]
        return {"candidates": candidates, "usageMetadata": usage, "modelVersion": "m"}

    events = []
    for turn in run:
        parts = [{"text": "Oslo", "thought": True}, *({"text": piece} for piece in turn.pieces)]
        parts += [{"functionCall": {"name": turn.tool, "args": turn.arguments}}] if turn.tool else []
        reason = turn.reason("STOP", "STOP", "MAX_TOKENS")
        events += [*(reply([part], 5) for part in parts[:-1]), reply(parts[-1:], 10, finishReason=reason)]
    return events, reply(parts, 10, finishReason=reason)


def ollama(run):
    events = []
    for turn in run:
        calls = [{"function": {"name": turn.tool, "arguments": turn.arguments}}] if turn.tool else []
        messages = [*({"content": piece} for piece in turn.pieces), {"content": "", "tool_calls": calls}]
        events += [{"model": "m", "message": {"role": "assistant"} | message, "done": False} for message in messages]
        closing = {"model": "m", "done": True, "done_reason": turn.reason("stop", "stop", "length")}
        closing |= {"prompt_eval_count": 100, "eval_count": 10}
        events.append(closing | {"message": {"role": "assistant", "content": ""}})
    return events, closing | {"message": {"role": "assistant", "content": turn.text, "tool_calls": calls}}


def bedrock(run):
    events = []
    for turn in run:
        events.append({"messageStart": {"role": "assistant"}})
        events += [{"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": p}}} for p in turn.pieces]
        use = {"toolUseId": turn.call_id, "name": turn.tool}
        if turn.tool:
            events.append({"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": use}}})
            for piece in turn.argument_pieces:
                events.append({"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": piece}}}})
        ending = {"stopReason": turn.reason("end_turn", "tool_use", "max_tokens")}
        events += [{"messageStop": ending}, {"metadata": {"usage": CAMEL_USAGE}}]
    content = [{"text": turn.text}, *([{"toolUse": use | {"input": turn.arguments}}] if turn.tool else [])]
    return events, ending | {"output": {"message": {"role": "assistant", "content": content}}, "usage": CAMEL_USAGE}


def cohere(run):
    events = []
    for turn in run:
        events.append({"type": "message-start", "delta": {"message": {"role": "assistant", "tool_calls": []}}})
        events += [{"type": "content-delta", "delta": {"message": {"content": {"text": p}}}} for p in turn.pieces]
        if turn.tool:
            events.append(
                {"type": "tool-call-start", "index": 0, "delta": {"message": {"tool_calls": _openai_call(turn)}}}
            )
        ending = {"finish_reason": turn.reason("COMPLETE", "TOOL_CALL", "MAX_TOKENS"), "usage": {"billed_units": USAGE}}
        events.append({"type": "message-end", "delta": ending})
    message = {"role": "assistant", "content": [{"type": "text", "text": turn.text}]}
    return events, ending | {"message": message | {"tool_calls": [_openai_call(turn)] if turn.tool else []}}


def ai_sdk(run):
    events, parts = [{"type": "start"}], []
    for turn in run:
        events += [{"type": "start-step"}, *({"type": "text-delta", "delta": piece} for piece in turn.pieces)]
        parts += [{"type": "step-start"}, {"type": "text", "text": turn.text}]
        call = {"toolCallId": turn.call_id}
        if turn.tool:
            events.append(call | {"type": "tool-input-start", "toolName": turn.tool})
            events.append(call | {"type": "tool-input-available", "toolName": turn.tool, "input": turn.arguments})
            parts.append(call | {"type": f"tool-{turn.tool}", "state": "input-available", "input": turn.arguments})
        if turn.result:
            events.append(call | {"type": "tool-output-available", "output": turn.result})
            parts[-1] |= {"state": "output-available", "output": turn.result}
        events.append({"type": "finish-step", "finishReason": turn.reason("stop", "tool-calls", "length")})
    ending = {"finishReason": "length"} if any(turn.was_cut_off for turn in run) else {}
    return [*events, {"type": "finish"}], {"role": "assistant", "parts": parts} | ending


def _openai_messages(run):
    messages = []
    for turn in run:
        calls = [_openai_call(turn)] if turn.tool else []
        ending = {"finish_reason": "length"} if turn.was_cut_off else {}
        messages.append({"role": "assistant", "content": turn.text, "tool_calls": calls} | ending)
        if turn.result:
            messages.append({"role": "tool", "tool_call_id": turn.call_id, "content": turn.result})
    return {"messages": messages}


def ag_ui(run):
    events = [{"type": "RUN_STARTED"}]
    for turn in run:
        events.append({"type": "TEXT_MESSAGE_START", "role": "assistant"})
        events += [{"type": "TEXT_MESSAGE_CONTENT", "delta": piece} for piece in turn.pieces]
        call = {"toolCallId": turn.call_id}
        if turn.tool:
            events.append(call | {"type": "TOOL_CALL_START", "toolCallName": turn.tool})
            events += [call | {"type": "TOOL_CALL_ARGS", "delta": piece} for piece in turn.argument_pieces]
        if turn.result:
            events.append(call | {"type": "TOOL_CALL_RESULT", "content": turn.result, "role": "tool"})
        if turn.was_cut_off:
            events.append({"type": "RUN_ERROR", "message": "cut off"})
    return [*events, {"type": "RUN_FINISHED"}], _openai_messages(run)


def dify(run):
    events = [{"event": "workflow_started"}]
    for turn in run:
        events += [{"event": "agent_message", "answer": piece} for piece in turn.pieces]
        thought = {"event": "agent_thought", "id": turn.call_id, "tool": turn.tool, "observation": ""}
        thought["tool_input"] = json.dumps({turn.tool: turn.arguments})
        events += [thought] if turn.tool else []
        events += [thought | {"observation": json.dumps({turn.tool: turn.result})}] if turn.result else []
    status = "failed" if any(turn.was_cut_off for turn in run) else "succeeded"
    events += [{"event": "message_end"}, {"event": "workflow_finished", "data": {"status": status}}]
    return [event | {"task_id": "t"} for event in events], _openai_messages(run)


def _langchain_message(turn, number):
    calls = [{"name": turn.tool, "args": turn.arguments, "id": turn.call_id, "type": "tool_call"}] if turn.tool else []
    about = {"finish_reason": turn.reason("stop", "tool_calls", "length"), "model_name": "m"}
    message = {"type": "ai", "id": f"m{number}", "content": turn.text, "tool_calls": calls}
    return message | {"response_metadata": about, "usage_metadata": USAGE}


def _langchain_result(turn):
    return {"type": "tool", "name": turn.tool, "tool_call_id": turn.call_id, "content": turn.result}


def _langchain_chunks(turn, number):
    chunks = [{"content": piece} for piece in turn.pieces]
    if turn.tool:
        first, second = turn.argument_pieces
        chunks.append({"tool_call_chunks": [{"index": 0, "id": turn.call_id, "name": turn.tool, "args": first}]})
        chunks.append({"tool_call_chunks": [{"index": 0, "args": second}]})
    whole = _langchain_message(turn, number)
    chunks.append({key: whole[key] for key in ("response_metadata", "usage_metadata")} | {"chunk_position": "last"})
    return [{"type": "AIMessageChunk", "id": f"m{number}", "content": "", "chunk_position": None} | c for c in chunks]


def _langgraph_state(run):
    messages = [{"type": "human", "content": "Who?"}]
    for number, turn in enumerate(run):
        messages += [_langchain_message(turn, number), *([_langchain_result(turn)] if turn.result else [])]
    return {"messages": messages}


def langgraph_messages(run):
    events = []
    for number, turn in enumerate(run):
        place = {"langgraph_node": "model", "langgraph_step": number}
        events += [("messages", [chunk, place]) for chunk in _langchain_chunks(turn, number)]
        events += [("messages", [_langchain_result(turn), place | {"langgraph_node": "tools"}])] if turn.result else []
    return events, _langgraph_state(run)


def langgraph_updates(run):
    state = _langgraph_state(run)
    return [("updates", {message["type"]: {"messages": [message]}}) for message in state["messages"][1:]], state


def langchain_events(run):
    events = [{"event": "on_chain_start", "run_id": "root"}]
    for number, turn in enumerate(run):
        model, tool = {"run_id": f"m{number}"}, {"run_id": f"t{number}", "name": turn.tool}
        events.append(model | {"event": "on_chat_model_start"})
        for chunk in _langchain_chunks(turn, number):
            events.append(model | {"event": "on_chat_model_stream", "data": {"chunk": chunk}})
        events.append(model | {"event": "on_chat_model_end", "data": {"output": _langchain_message(turn, number)}})
        events += [tool | {"event": "on_tool_start", "data": {"input": turn.arguments}}] if turn.tool else []
        events += [tool | {"event": "on_tool_end", "data": {"output": _langchain_result(turn)}}] if turn.result else []
    return [*events, {"event": "on_chain_end", "run_id": "root"}], _langgraph_state(run)


def pydantic_ai(run):
    events, messages = [], [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Who?"}]}]
    for turn in run:
        text = {"part_kind": "text", "content": turn.text}
        call = {"part_kind": "tool-call", "tool_name": turn.tool, "tool_call_id": turn.call_id}
        events.append({"event_kind": "part_start", "index": 0, "part": text | {"content": turn.pieces[0]}})
        for piece in turn.pieces[1:]:
            events.append({"event_kind": "part_delta", "delta": {"part_delta_kind": "text", "content_delta": piece}})
        parts = [text, call | {"args": json.dumps(turn.arguments)}] if turn.tool else [text]
        if turn.tool:
            events.append({"event_kind": "part_end", "index": 0, "part": text, "next_part_kind": "tool-call"})
            events.append({"event_kind": "part_start", "index": 1, "part": call})
            events.append({"event_kind": "part_end", "index": 1, "part": parts[1]})
        about = {"model_name": "m", "usage": USAGE, "finish_reason": turn.reason("stop", "tool_call", "length")}
        messages.append({"kind": "response", "parts": parts} | about)
        if turn.result:
            result = call | {"part_kind": "tool-return", "content": turn.result}
            events.append({"event_kind": "function_tool_result", "part": result})
            messages.append({"kind": "request", "parts": [result]})
    whole = {"output": None if turn.tool else turn.text, "new_messages": messages}
    return [*events, {"event_kind": "agent_run_result", "result": whole}], whole


def agents_sdk(run):
    events, items, raw = [{"type": "agent_updated_stream_event", "new_agent": {"name": "billing"}}], [], []
    for turn in run:
        inner, response = responses(
            [Turn(turn.pieces, turn.call_id, turn.tool, turn.arguments, None, turn.was_cut_off)]
        )
        events += [{"type": "raw_response_event", "data": event} for event in inner]
        items += [{"agent": {"model": "m"}, "raw_item": item} for item in response["output"]]
        raw.append({"output": response["output"], "usage": USAGE})
        if turn.result:
            items.append({"raw_item": {"type": "function_call_output", "call_id": turn.call_id, "output": turn.result}})
            events.append({"type": "run_item_stream_event", "item": items[-1]})
    whole = {"new_items": items, "raw_responses": raw, "last_agent": {"name": "billing"}}
    return events, whole | {"final_output": None if turn.tool else turn.text}


ONE_CALL = [chat, gemini, ollama, bedrock, cohere]
"""A whole reply in these is one call of a model. An agent relays one such stream after another."""
WHOLE_RUN = [responses, anthropic, ai_sdk, ag_ui, dify, langgraph_messages, langgraph_updates, langchain_events]
WHOLE_RUN += [pydantic_ai, agents_sdk]
ALL = ONE_CALL + WHOLE_RUN
