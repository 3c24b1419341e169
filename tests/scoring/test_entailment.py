from evalrun.contracts.entailment import Inference
from evalrun.scoring.entailment import infer_sentences
from evalrun.scoring.groundedness import grounding

ENTAILED = Inference(1, 0)
FILLER = [f"Gull number {number} nests on the cliff above the harbour." for number in range(300)]


def asked(answer, passages, replies=(ENTAILED,), question="Who keeps the light?"):
    """The pairs that the model is given, and what is made of its replies."""
    pairs = []

    def infer(batch):
        pairs.extend(batch)
        return [replies[len(pairs) - 1] for _ in batch]

    return pairs, infer_sentences(question, grounding(question, answer, passages).sentences, passages, infer)


def test_the_premise_gathers_a_claims_parts_from_all_over_a_long_source():
    passages = [" ".join([*FILLER[:150], "Marta keeps the light.", *FILLER[150:]]), "It was built in 1742."]
    ((premise, _),), _ = asked("Marta keeps the harbour light, built in 1742.", passages)
    assert premise.index("Marta keeps the light.") < premise.index("It was built in 1742.")
    assert len(premise) < 600


def test_a_quotation_needs_no_model():
    assert asked(FILLER[7], FILLER) == ([], [ENTAILED])


def test_a_fragment_is_read_with_its_question():
    ((_, hypothesis),), _ = asked("Marta [1].", ["Marta keeps the light."])
    assert hypothesis == "Who keeps the light? Marta."


def test_a_doubted_claim_is_held_to_its_best_sentence_alone():
    passages = ["Grate the bread. Spread the crumbs on a sheet. Bake the crumbs."]
    pairs, (inference,) = asked("Then spread the crumbs on a sheet.", passages, [Inference(0, 1), Inference(0.9, 0)])
    assert pairs[1].premise == "Spread the crumbs on a sheet."
    assert inference == Inference(0.9, 0.5)
