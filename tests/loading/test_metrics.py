import pytest

from tests.support.project import answers, questions


@pytest.mark.parametrize("name", ["evidence-recall", "tool-calls", "refusal"])
def test_a_users_oracle_with_a_later_built_in_name_keeps_its_metric(project, name):
    project.write(
        "own.py",
        f"""
        import evalrun
        class Own(evalrun.Oracle):
            name = "{name}"
            def check(self, case, output):
                return evalrun.Check(passed=True, score=0.25)
        """,
    )
    project.suite(questions(1), oracles=[{"type": name}], metrics=[name])
    project.recorded(answers("Marta"), {"plugins": ["own:Own"]})
    assert project.results().metric(name) == 0.25
