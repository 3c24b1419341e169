import random

import pytest

from evalrun.base.errors import UsageError
from evalrun.scoring.ranking import rank_documents, ranking_metric

THEIR_NAMES = {"recall": "R", "precision": "P", "hit": "Success", "mrr": "RR", "map": "AP", "ndcg": "nDCG"}


def ranked(ranking, grades):
    relevant = {document: grade for document, grade in grades.items() if grade > 0}
    return rank_documents(ranking, [[document] for document in relevant], list(relevant.values()))


def test_a_second_alternative_is_relevant_and_finds_nothing_new():
    result = rank_documents(["a1", "a2", "x", "b"], [["a1", "a2"], ["b"], ["c"]], [1, 1, 1])
    values = {name: ranking_metric(name).value(result) for name in ("recall@2", "recall@4", "precision@4", "map")}
    assert values == pytest.approx({"recall@2": 1 / 3, "recall@4": 2 / 3, "precision@4": 3 / 4, "map": 1.75 / 3})


def test_every_metric_equals_ir_measures_on_random_graded_cases():
    import ir_measures

    dice, pool = random.Random(0), [f"d{number}" for number in range(25)]
    rankings = {str(case): dice.sample(pool, dice.randint(0, 20)) for case in range(100)}
    grades = {
        case: {document: dice.choice([-1, 0, 0, 1, 1, 2, 3]) for document in dice.sample(pool, dice.randint(1, 12))}
        for case in rankings
    }
    run = {case: {document: -float(rank) for rank, document in enumerate(ids)} for case, ids in rankings.items() if ids}
    names = ["mrr", "map", *(f"{measure}@{k}" for measure in THEIR_NAMES for k in (1, 2, 3, 7, 10, 50))]
    for metric in map(ranking_metric, names):
        theirs = ir_measures.parse_measure(metric.name.replace(metric.measure, THEIR_NAMES[metric.measure]))
        expected = {one.query_id: one.value for one in ir_measures.iter_calc([theirs], grades, run)}
        ours = {case: metric.value(ranked(rankings[case], grades[case])) for case in rankings}
        assert ours == pytest.approx(expected), metric.name


def test_names_match_without_case():
    assert [ranking_metric(name).name for name in ("NDCG@10", " MRR ", "Hit@3")] == ["ndcg@10", "mrr", "hit@3"]
    assert [ranking_metric(name) for name in ("recall", "words", "words@3")] == [None] * 3


@pytest.mark.parametrize("cutoff", ["0", "-1", "k", "", "2.5", "٣", "5@5", "9" * 5000])
def test_a_bad_cutoff_is_refused(cutoff):
    with pytest.raises(UsageError, match="whole number from 1"):
        ranking_metric(f"recall@{cutoff}")
