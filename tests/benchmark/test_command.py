"""evalrun bench"""

import pytest


def test_cases_are_printed_as_json_or_as_a_table(project):
    project.write(
        "b.py",
        """
        from evalrun import BenchmarkCase, Pricing
        print("noise")
        pricing = Pricing(1_000_000, 0)
        cases = [BenchmarkCase("[quick]", lambda: 2, lambda n: n / 4, lambda n: (n, 0)), BenchmarkCase("plain", int)]
        """,
    )
    first, second = project.run("bench", "b.py", "--runs", "3", "--json").json["summaries"]
    assert first["averageQualityScore"] == 0.5
    assert first["averageCost"] == 2
    assert len(first["runs"]) == 3
    assert second["averageCost"] is None
    assert "[quick] 100% 3/3" in project.run("bench", "b.py", "--runs", "3").text


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("x = 1", 2, "has no benchmark cases"),
        ("cases = [1]", 2, "cases[0] is of type int"),
        ("\n\nimport nowhere", 2, "b.py: line 2: ModuleNotFoundError"),
        ("import evalrun\ncases = [evalrun.BenchmarkCase('a', lambda: 1 / 0)]", 3, "a failed: ZeroDivisionError"),
    ],
)
def test_bad_bench_files(project, source, code, message):
    project.write("b.py", source)
    outcome = project.run("bench", "b.py")
    assert outcome.code == code
    assert message in outcome.text


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--min averageQualityScore=0.5 --min success_rate=0.5", 0, ""),
        ("--min averageQualityScore=0.8 --min successRate=0.5", 1, "flaky: averageQualityScore is 0.750, under"),
        ("--min quality=0.8 --min success=0.5", 1, "flaky: averageQualityScore is 0.750, under"),
        ("--max latencyP95Ms=0 --min successRate=0", 1, "over the maximum of 0"),
        ("--min averageQualityScore=0.5", 3, "some runs failed"),
        ("--max averageCost=1 --min successRate=0", 3, "has no value"),
        ("--max latencyP95=1", 2, 'Did you mean "latencyP95Ms"?'),
        ("--min successRate=90", 2, "Write 80% as 0.8"),
    ],
)
def test_limits_on_the_command_line(project, flags, code, message):
    source = """
        from evalrun import BenchmarkCase

        divisors = iter([1, 0, 2])
        cases = [BenchmarkCase("flaky", lambda: 1 / next(divisors), float)]
    """
    outcome = project.run("bench", project.write("cases.py", source), "--runs", 3, *flags.split())
    assert outcome.code == code
    assert message in outcome.text


def test_a_key_is_in_no_print_error_or_result(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-made-up-12345678")
    project.write(
        "b.py",
        """
        import os, evalrun
        def call():
            print(os.environ["MY_API_KEY"])
            raise ValueError("bad key " + os.environ["MY_API_KEY"])
        cases = [evalrun.BenchmarkCase("a", call)]
        """,
    )
    outcome = project.run("bench", "b.py", "--json")
    assert outcome.json["summaries"][0]["runs"][0]["error"] == "ValueError: bad key ${MY_API_KEY}"
    assert "sk-made-up" not in outcome.text
