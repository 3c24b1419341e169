"""Measures, calibrates and gates a scikit-learn classifier on a discovery suite, and checks each figure.

    python perf/classifier.py SUITE_FOLDER

The classifier learns from the agents' descriptions alone, so it has seen no request.
"""

import json
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from sklearn import metrics
from sklearn.calibration import _sigmoid_calibration
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

GATE = {"coverage": {"min": 0.4}, "falseInjectionRate": {"max": 0.25}}
FUNCTION = """
import pickle

with open("model.pickle", "rb") as file:
    model = pickle.load(file)


def route(request):
    return dict(zip(model.classes_, model.predict_proba([request.input])[0]))
"""


def train(folder):
    catalog = json.loads((folder / "agents.json").read_text())
    agents = [agent for agent in catalog["agents"] if agent["ID"] != catalog.get("conversation_manager_id")]
    phrases = [(phrase, agent["ID"]) for agent in agents for phrase in re.split("[,:]", agent["Description"])]
    model = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)), LogisticRegression(C=30))
    return model.fit(*zip(*phrases, strict=True))


def serve(model):
    """Replies as Rasa does."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
            chances = sorted(zip(model.predict_proba([text])[0].tolist(), model.classes_, strict=True), reverse=True)
            ranking = [{"name": name, "confidence": chance} for chance, name in chances[:5]]
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"text": text, "intent": ranking[0], "intent_ranking": ranking}).encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/model/parse"


def evalrun(project, *arguments, **suite):
    written = {"decision": "agent-discovery", "gate": GATE, **suite}
    (project / "suites/s/eval.json").write_text(json.dumps(written))
    done = subprocess.run([sys.executable, "-m", "evalrun", *arguments], cwd=project, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.stdout


def rows_of(results, title):
    return next(table["rows"] for table in results["cells"][0]["tables"] if table["title"].startswith(title))


def platt(stated, truths, among):
    logits = np.log(stated / (1 - stated))
    a, b = _sigmoid_calibration(logits[among], truths[among].astype(int))
    return 1 / (1 + np.exp(a * logits + b))


def check(name, results, model, threshold, *, calibrated):
    texts = [case["input"]["request"].strip() for case in results["cases"]]
    labels = np.array([case["expected"].get("agentId", "") for case in results["cases"]])
    picks, confidence, has_agent = model.predict(texts), model.predict_proba(texts).max(axis=1), labels != ""
    if calibrated:
        confidence = np.minimum(platt(confidence, picks == labels, has_agent), platt(confidence, has_agent, ...))
    injects = confidence >= threshold
    wanted = {
        "top1Accuracy": metrics.accuracy_score(labels[has_agent], picks[has_agent]),
        "coverage": metrics.recall_score(has_agent, injects),
        "injectionPrecision": metrics.accuracy_score(labels[has_agent & injects], picks[has_agent & injects]),
        "falseInjectionRate": 1 - metrics.recall_score(~has_agent, ~injects),
    }
    found = [results["cells"][0]["metrics"][metric]["value"] for metric in wanted]
    np.testing.assert_allclose(found, list(wanted.values()), atol=1e-9)
    agents, _, _, *figures, _ = zip(*rows_of(results, "By agent"), strict=True)
    by_agent = metrics.precision_recall_fscore_support(labels[has_agent], picks[has_agent], labels=agents)
    np.testing.assert_allclose(figures, by_agent[:3], atol=1e-9)
    shown = ", ".join(f"{metric} {value:.1%}" for metric, value in wanted.items())
    print(f"{name} at {threshold}: {shown}; exit {results['exitCode']}; equal to scikit-learn's")


def main(folder):
    model = train(folder)
    targets = {
        "function": {"type": "python", "call": "app:route"},
        "service": {"type": "http", "url": serve(model), "body": {"text": "{{input}}"}},
    }
    for name, target in targets.items():
        with tempfile.TemporaryDirectory() as directory:
            project = Path(directory)
            shutil.copytree(folder, project / "suites/s", copy_function=shutil.copyfile).chmod(0o755)
            (project / "app.py").write_text(FUNCTION)
            (project / "model.pickle").write_bytes(pickle.dumps(model))
            (project / "evalrun.yaml").write_text(json.dumps({"targets": {name: target}, "defaultTarget": name}))
            raw = json.loads(evalrun(project, "suite", "--concurrency", "1", "--json", "-"))
            check(f"{name}, raw", raw, model, 0.85, calibrated=False)
            evalrun(project, "calibrate", "latest", "-o", "suites/s/fit.json")
            rescore = ("rescore", "latest", "--json", "-")
            fitted = json.loads(evalrun(project, *rescore, calibrationFile="fit.json"))
            check(f"{name}, calibrated", fitted, model, 0.85, calibrated=True)
            _, best, held_out = rows_of(fitted, "The policy.minConfidence")
            policy = {"minConfidence": best[0]}
            tuned = json.loads(evalrun(project, *rescore, calibrationFile="fit.json", policy=policy))
            check(f"{name}, calibrated", tuned, model, best[0], calibrated=True)
            print(f"{name}: {held_out}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
