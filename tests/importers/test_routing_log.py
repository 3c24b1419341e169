import json

LOG = """\
Session ID,Role,Message,agent_id,agent_name
a,user,Cancel my train.,,
b,customer,Hello,,
a,assistant,Cancelled.,travel,Travel
b,bot,Hi.,Desk,Front desk
a,user,And the hotel.,,
a,tool,{},,
a,assistant,That too.,TRAVEL,Travel
a,user,Thanks.,,
a,user,Now a refund.,,
a,assistant,I will pass you on.,travel,Travel
a,assistant,It is on its way.,expenses,Expenses
a,user,Bye.,,
b,user,Anyone?,,
b,assistant,Yes.,,
b,supervisor,Closing this.,,
"""


def lines(project, name):
    return [json.loads(line) for line in (project.root / "suites/s" / name).read_text().splitlines()]


def test_each_message_between_two_replies_is_labelled_by_who_answered_it(project):
    project.write("log.csv", LOG)
    outcome = project.run("import", "log.csv", "--to", "suites/s")
    assert lines(project, "labels.jsonl") == [
        {"id": "a-3", "label": "continue"},
        {"id": "a-6", "label": "switch", "agentId": "expenses"},
    ]
    switch = lines(project, "corpus.jsonl")[1]
    assert switch["latest_message"] == "Now a refund."
    assert switch["history"][-1] == {"role": "User", "message": "Thanks."}
    assert "expenses" not in json.dumps(switch)
    assert "no agent on the reply before or after it: log.csv: line 14" in outcome.text
    assert 'the role "supervisor"' in outcome.text


def test_the_imported_suite_runs_and_checks_the_destination(project):
    project.write("log.csv", LOG)
    project.run("import", "log.csv", "--to", "suites/s")
    project.recorded([{"id": "a-3", "answers": "travel"}, {"id": "a-6", "answers": "desk"}])
    outcome = project.results()
    assert outcome.statuses == ["passed", "failed"]
    assert outcome.metric("destinationAccuracy") == 0


def test_the_agent_may_be_named_on_the_users_message(project):
    rows = [("user", "travel"), ("assistant", None), ("user", "expenses"), ("assistant", None)]
    project.write("log.jsonl", [{"conversation": 7, "role": role, "text": "Hi", "agent": to} for role, to in rows])
    project.run("import", "log.jsonl", "--to", "suites/s")
    assert lines(project, "labels.jsonl") == [{"id": "7-3", "label": "switch", "agentId": "expenses"}]


def test_a_log_with_no_point_makes_no_suite(project):
    project.write("log.csv", "conversation,role,text,agent\na,user,Hi,\na,assistant,Hello,desk\n")
    outcome = project.run("import", "log.csv", "--to", "suites/s")
    assert outcome.code == 2
    assert not (project.root / "suites").exists()
