import random

from evalrun.base.word_diff import around_changes, stretches


def test_stretches_rebuild_both_texts_and_no_change_is_cut():
    rng = random.Random(3)
    for _ in range(200):
        before, after = ([rng.choice(["a", "b", "c", "灯台"]) for _ in range(rng.randrange(30))] for _ in "12")
        found = stretches(" ".join(before), " ".join(after))
        assert "".join("".join(stretch.before) for stretch in found).split() == before
        assert "".join("".join(stretch.after) for stretch in found).split() == after
        place = rng.randrange(len(before) + 1)
        assert "new" in around_changes(" ".join(before), " ".join([*before[:place], "new", *before[place:]]))[1]
