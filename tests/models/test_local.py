import pytest

from evalrun.base.errors import UsageError
from evalrun.contracts.entailment import DEFAULT_MODEL, Inference, Pair
from evalrun.models import local
from evalrun.models.local import LocalModel, batches
from tests.support.entailment import install_fake_network
from tests.support.project import wait_until

FILLER = " ".join(f"word{number}" for number in range(600))


@pytest.fixture
def network(monkeypatch):
    return install_fake_network(monkeypatch)


def model(folder, name=DEFAULT_MODEL, warn=print):
    return LocalModel(name, "evalrun.yaml: models.judge", folder, warn)


@pytest.mark.parametrize("place", [0, 150, 298, 600])
def test_a_long_premise_is_read_to_its_end(network, tmp_path, place):
    words = FILLER.split()
    premise = " ".join([*words[:place], "the ferry does not leave today", *words[place:]])
    pairs = [Pair(premise, "the ferry does not leave today"), Pair(premise, "the ferry does leave today")]
    assert model(tmp_path).infer(pairs) == [Inference(1, 0), Inference(0, 1)]


def test_a_long_hypothesis_goes_by_its_weakest_part(network, tmp_path):
    whole, added = model(tmp_path).infer([Pair(FILLER, "word1 " * 300), Pair(FILLER, "word1 " * 300 + "invented")])
    assert whole.entailment == 1
    assert added.entailment == 0


def test_pairs_of_like_length_share_a_batch():
    assert list(batches({"a": 90, "b": 10, "c": 500, "d": 12, "e": 80}, 200)) == [["b", "d"], ["e", "a"], ["c"]]


def test_the_default_model_is_pinned_and_loaded_once(network, tmp_path):
    judge = model(tmp_path)
    judge.load()
    judge.infer([Pair("a", "a")])
    ((_, revision, download),) = network.loads
    assert len(revision) == 40
    assert not download


def test_a_download_shows_its_progress(network, tmp_path, monkeypatch):
    notes = []

    def slow_network(source, revision, *, download):
        loaded = network(source, revision, download=download)
        (tmp_path / "weights.incomplete").write_bytes(bytes(2_000_000))
        wait_until(lambda: "downloaded 2 MB of team/remote" in notes)
        return loaded

    monkeypatch.setattr(local, "Network", slow_network)
    monkeypatch.setattr(local, "_PROGRESS_EVERY_S", 0.01)
    monkeypatch.setattr(local, "_downloads_of", lambda source: tmp_path)
    model(tmp_path, "team/remote@v2", notes.append).load()
    assert network.loads[-1] == ("team/remote", "v2", True)
    assert notes[-1] == "downloaded 2 MB of team/remote"


def test_a_folder_is_found_beside_the_settings_and_known_by_its_files(network, tmp_path):
    with pytest.raises(UsageError, match="there is no folder"):
        model(tmp_path, "./nli").require()
    (tmp_path / "nli").mkdir()
    before = model(tmp_path, "./nli").identity()
    (tmp_path / "nli/model.safetensors").write_text("trained again")
    assert model(tmp_path, "./nli").identity() != before
    model(tmp_path, "nli").load()
    assert network.loads == [(str(tmp_path / "nli"), None, False)]
