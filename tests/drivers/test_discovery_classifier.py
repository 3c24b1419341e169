"""A scikit-learn classifier over the example suite, with no adapter: measured, calibrated and gated."""

import json
import pickle
import shutil

import numpy as np
import pytest
from pytest import approx

from tests.drivers.decision_suites import table
from tests.support.project import REPOSITORY

# The model's own predictions, with their numpy types.
FUNCTION = """
    import pickle
    from pathlib import Path

    classes, chances = pickle.loads(Path(__file__).with_name("predictions.pickle").read_bytes())

    def answer(request):
        return dict(zip(classes, chances[request.input]))
"""


def trained(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    agents = json.loads((folder / "agents.json").read_text())["agents"]
    labelled = {json.loads(line).get("agentId") for line in (folder / "labels.jsonl").read_text().splitlines()}
    descriptions = {agent["ID"]: agent["Description"] for agent in agents if agent["ID"] in labelled}
    model = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)), LogisticRegression(C=10))
    return model.fit(list(descriptions.values()), list(descriptions))


@pytest.mark.xdist_group("sklearn")
@pytest.mark.parametrize("kind", ["function", "service"])
def test_its_figures_equal_scikit_learns(project, serve, kind):
    from sklearn import metrics
    from sklearn.calibration import _sigmoid_calibration

    folder = shutil.copytree(REPOSITORY / "suites/discovery", project.root / "suites/s")
    model = trained(folder)

    def service(request):
        chances = zip(model.classes_.tolist(), model.predict_proba([request.json["text"]])[0].tolist(), strict=True)
        ranking = [{"name": name, "confidence": p} for name, p in sorted(chances, key=lambda pair: -pair[1])[:3]]
        return {"intent": ranking[0], "intent_ranking": ranking}

    if kind == "function":
        requests = [json.loads(line)["request"].strip() for line in (folder / "corpus.jsonl").read_text().splitlines()]
        chances = dict(zip(requests, model.predict_proba(requests), strict=True))
        project.write("predictions.pickle", pickle.dumps((model.classes_, chances)))
        project.write("app.py", FUNCTION)
        project.target(type="python", call="app:answer", ownProcess=False)
    else:
        project.target(type="http", url=serve(service).url, body={"text": "{{input}}"})
    gate = {"coverage": {"min": 0.3}, "falseInjectionRate": {"max": 0.2}}
    suite = {"decision": "agent-discovery", "labelSource": "model", "user": "dana", "gate": gate}
    project.write("suites/s/eval.json", suite | {"policy": {"timeoutMs": "1m"}})
    raw = project.results()

    asked = {result["case"] for result in raw.results if result["status"] != "skipped"}
    cases = [case for case in raw.json["cases"] if case["id"] in asked]
    texts = [case["input"]["request"].strip() for case in cases]
    labels = np.array([case["expected"].get("agentId", "") for case in cases])
    picks, sureness, has_agent = model.predict(texts), model.predict_proba(texts).max(axis=1), labels != ""
    assert raw.code == 1
    assert raw.metric("coverage") == 0
    assert raw.metric("top1Accuracy") == approx(metrics.accuracy_score(labels[has_agent], picks[has_agent]))
    agents, _, _, *figures, _ = zip(*table(raw, "By agent"), strict=True)
    wanted = metrics.precision_recall_fscore_support(labels[has_agent], picks[has_agent], labels=agents)
    assert np.array(figures) == approx(np.array(wanted[:3]))
    assert list(figures[2]) == sorted(figures[2])

    assert project.run("calibrate", "latest", "-o", "suites/s/fit.json").code == 0
    calibrated = []
    for among, truths in ((has_agent, picks == labels), (..., has_agent)):
        logits = np.log(sureness / (1 - sureness))
        a, b = _sigmoid_calibration(logits[among], truths[among].astype(int))
        calibrated.append(1 / (1 + np.exp(a * logits + b)))
    suite["calibrationFile"] = "fit.json"
    project.write("suites/s/eval.json", suite | {"policy": {"timeoutMs": "1m"}})
    best = table(project.run("rescore", "latest", "--json", "-"), "The policy.minConfidence")[1][0]
    project.write("suites/s/eval.json", suite | {"policy": {"timeoutMs": "1m", "minConfidence": best}})
    tuned = project.run("rescore", "latest", "--json", "-")
    injects = np.minimum(*calibrated) >= best
    assert tuned.code == 0
    assert tuned.metric("coverage") == approx(metrics.recall_score(has_agent, injects))
    assert tuned.metric("falseInjectionRate") == approx(1 - metrics.recall_score(~has_agent, ~injects))
