"""Stands in for the part of the local judge that needs torch."""

import re

from evalrun.contracts.entailment import Inference
from evalrun.models import local


def install_fake_network(monkeypatch):
    """Returns the class. A token is a word, and only "not" contradicts."""

    class FakeNetwork:
        most_tokens = 200
        loads, asked = [], []

        def __init__(self, source, revision, *, download):
            self.loads.append((source, revision, download))
            if "missing" in source or ("remote" in source and not download):
                raise OSError("no such model")

        def tokens_in(self, pair):
            return len(" ".join(pair).split())

        def infer(self, pairs):
            assert all(self.tokens_in(pair) <= self.most_tokens for pair in pairs)
            self.asked.extend(pairs)
            return [_inference(*(set(re.findall(r"\w+", text.lower())) for text in pair)) for pair in pairs]

    monkeypatch.setattr(local, "Network", FakeNetwork)
    monkeypatch.setattr(local, "find_spec", lambda name: True)
    return FakeNetwork


def _inference(premise, hypothesis):
    if not hypothesis - {"not"} <= premise:
        return Inference(0, 0)
    return Inference(1, 0) if ("not" in premise) == ("not" in hypothesis) else Inference(0, 1)
