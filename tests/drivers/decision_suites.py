"""Small routing, discovery and prompt suites for the tests beside this file."""

import json

from tests.support.server import completion

AGENTS = [
    {"ID": "boss", "Name": "Boss", "Description": "Hands requests on."},
    {"ID": "a", "Name": "Billing", "Description": "Invoices and refunds."},
    {"ID": "b", "Name": "Travel", "Description": "Flights and hotels."},
    {"ID": "c", "Name": "Travel Policy", "Description": "Rules on spending."},
]


def catalog(*more, agents=AGENTS):
    return {"conversation_manager_id": "boss", "agents": [*agents, *more]}


def user(message, **fields):
    return {"role": "User", "message": message, **fields}


def spoke(agent, message="Done."):
    return {"role": "AI", "message": message, "agent_id": agent, "agent_name": agent.upper()}


def point(case_id="p0", message="And the other invoice?", **fields):
    previous = {"id": "a", "name": "Billing", "description": "Invoices and refunds."}
    history = [user("Find my invoice."), spoke("a", "Here is the invoice.")]
    return {"id": case_id, "latest_message": message, "previous_agent": previous, "history": history, **fields}


def routing(project, labels=("continue",), points=None, agents=None, **keys):
    points = points or [point(f"p{number}") for number in range(len(labels))]
    project.write("suites/s/eval.json", {"decision": "conversation-routing", **keys})
    project.write("suites/s/corpus.jsonl", points)
    project.write("suites/s/labels.jsonl", [{"id": p["id"], "label": x} for p, x in zip(points, labels, strict=True)])
    if agents:
        project.write("suites/s/agents.json", agents)


def routed(number, continues, leaves=0.1, **fields):
    """A recorded line."""
    answers = {"continues": continues, "route": {"a": 1 - leaves, "someone-else": leaves}}
    return {"id": f"p{number}", "answers": answers, **fields}


def discovery(project, labels=("a",), requests=None, agents=None, **keys):
    """A label is an agent's id, or a kind of `none`."""
    requests = requests or ["Refund my invoice."] * len(labels)
    project.write("suites/s/eval.json", {"decision": "agent-discovery", **keys})
    project.write("suites/s/agents.json", agents or catalog())
    project.write("suites/s/corpus.jsonl", [{"id": f"p{n}", "request": text} for n, text in enumerate(requests)])
    written = [
        {"label": "none", "kind": x} if x in ("chat", "direct", "workflow") else {"label": "agent", "agentId": x}
        for x in labels
    ]
    project.write("suites/s/labels.jsonl", [{"id": f"p{n}", **label} for n, label in enumerate(written)])


def discovered(number, pick, confidence, applies, **fields):
    """A recorded line."""
    shares = {agent: confidence if agent == pick else (1 - confidence) / 2 for agent in "abc"}
    return {"id": f"p{number}", "answers": {"agent": shares, "anyApplies": applies}, **fields}


def agreeable(request):
    """A chat model that picks the first option of every question, and says yes."""
    body = request.json
    schema = body["response_format"]["json_schema"]["schema"]["properties"]
    answers = {key: {shape["required"][0]: 1} if "required" in shape else 0.9 for key, shape in schema.items()}
    return completion(json.dumps(answers), model=body["model"])


def model_flags(server):
    return "--base-url", server.url, "--model", "m"


def table(outcome, title, label=None):
    return next(found["rows"] for found in outcome.cell(label)["tables"] if found["title"].startswith(title))


def asked(result):
    """The state and questions of a trial."""
    return next(step for step in result["trace"] if step["stage"] == "decision")


def options(result, question):
    return [option["value"] for option in asked(result)["questions"][question]["options"]]
