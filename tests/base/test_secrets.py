import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base import secrets
from evalrun.base.jsonio import encode
from evalrun.base.secrets import Secret, SecretIndex
from tests.support.project import questions


@pytest.fixture(autouse=True)
def no_secrets_left():
    yield
    secrets.forget_all()


ESCAPERS = [
    str,
    html.escape,
    quote,
    quote_plus,
    lambda text: quote(quote(text, ""), ""),
    lambda text: "".join(c if c.isascii() and c.isalnum() else f"&#{ord(c)};" for c in text),
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    lambda text: json.dumps(html.escape(text))[1:-1].replace("&", "\\u0026"),
]
OTHERS = [Secret(f"other-{number}-{number * 7919:09x}", "?") for number in range(40)]


@given(
    st.text("aZ9/+=&<>\"' %\\é😀\n-", min_size=1, max_size=12),
    st.sampled_from(["k1", "Zq81mXp0Lw"]),
    st.sampled_from(ESCAPERS),
    st.text("·x ", max_size=9),
    st.sampled_from([[], OTHERS]),
)
def test_a_secret_is_found_under_any_escaping_at_any_offset(odd, run, escape, before, others):
    index = SecretIndex([*others, Secret(f"{run}{odd}7", "[s]")])
    text = f"{before}{escape(f'{run}{odd}7')}."
    assert index.mask(text) == f"{before}[s]."
    assert index.occurs_in(encode(text))
    assert not index.occurs_in(encode(before + run))


def test_overlapping_secrets_leave_no_part_and_masks_stay_whole():
    for value, mask in (("abcd1234", "${TOKEN}"), ("1234wxyz", "${B}"), ("TOKEN", "${C}")):
        secrets.protect(value, mask)
    assert secrets.redact("abcd1234wxyz") == "${TOKEN}${B}"


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("OPENAI_API_KEY", "sk-test-secret", "${OPENAI_API_KEY}"),
        ("PGPASSWORD", "tr0ub4dor&3", "${PGPASSWORD}"),
        ("githubToken", "ghp_0123456789", "${githubToken}"),
        ("AWS_SECRET_ACCESS_KEY", "/aB3+xY9/Qm0", "${AWS_SECRET_ACCESS_KEY}"),
        ("DATABASE_URL", "postgres://app:s3cr%40t-pw@db/x", "postgres://app:${DATABASE_URL}@db/x"),
        ("DB_PASSWORD", "postgres", None),
        ("API_KEY", "test", None),
        ("KEY_WITNESS", "Søren Olsen", None),
        ("MAX_TOKENS", "100000000", None),
        ("TOKENIZERS_PARALLELISM", "false", None),
        ("GIT_AUTHOR_NAME", "Marta Olsen", None),
        ("MONKEY", "Curious George", None),
        ("PARTITION_KEY", "customer_id", None),
        ("AUTH_MODE", "client-credentials", None),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__, None),
    ],
)
def test_which_variables_count(name, value, masked):
    secrets.protect_environment({name: value})
    assert secrets.redact(value) == (masked or value)


def test_a_credential_reaches_no_file_and_no_stream(project, monkeypatch):
    values = ["sk-live/4f9a+77&b", "from-dotenv-91c2", "set-at-import-55e1", "hunter2"]
    monkeypatch.setenv("OPENAI_API_KEY", values[0])
    monkeypatch.setenv("DB_PASSWORD", values[3])
    monkeypatch.setenv("ADMIN_PASSWORD", "lighthouse")
    project.write(".env", f"VENDOR_TOKEN={values[1]}")
    project.suite(questions(3), oracles=[{"type": "quoting"}])
    project.write(
        "checks.py",
        """
        from evalrun import Check, Oracle
        class Quoting(Oracle):
            name = "quoting"
            def check(self, case, output): return Check(passed=True, details={"saw": [output]})
        """,
    )
    project.python(
        """
        import html, os, subprocess, urllib.parse
        os.environ["VAULT_SECRET"] = "-".join(["set", "at", "import", "55e1"])
        def answer(request):
            keys = [os.environ[name] for name in ("OPENAI_API_KEY", "VENDOR_TOKEN", "VAULT_SECRET")]
            if request.case_id == "q0":
                subprocess.run(["printf", "%s", keys[0][:8]]), subprocess.run(["echo", keys[0][8:], keys[1]])
                raise ValueError(html.escape(" ".join([*keys, os.environ["DB_PASSWORD"]])))
            if request.case_id == "q1":
                return {"answer": "Marta", "debug": {urllib.parse.quote(key, ""): key for key in keys}}
            return "Marta keeps the lighthouse."
        """,
        {"plugins": ["checks:Quoting"]},
    )
    reports = [word for kind in ("junit", "markdown", "csv") for word in (f"--{kind}", f"out/report.{kind}")]
    outcome = project.results("--verbose", *reports)
    assert outcome.statuses == ["error", "passed", "passed"]
    assert outcome.results[2]["output"]["answer"] == "Marta keeps the lighthouse."
    assert "${OPENAI_API_KEY} ${VENDOR_TOKEN}\n" in outcome.err
    files = [*project.root.glob("out/*"), *project.root.glob(".evalrun/*")]
    written = outcome.out + outcome.err + "".join(file.read_text("latin-1") for file in files)
    assert not [part for part in ("sk-live", *values[1:]) if part in written]


@pytest.mark.parametrize(
    ("value", "hidden"),
    [
        ("DefaultEndpointsProtocol=https;AccountName=docs;AccountKey=Zm9vYmFyMTIz/a+b==;EndpointSuffix=x", "Zm9vYmFy"),
        ("Endpoint=sb://bus.example/;SharedAccessKeyName=root;SharedAccessKey=q83hf0a7Lm=", "q83hf0a7Lm"),
        ("Server=db;User Id=ann;Password=open sesame & 42;Encrypt=true", "sesame"),
        ("Driver={ODBC};Server=db;PWD={a;b}}c-991}", "c-991"),
        ("host=db user=ann password='it s 7731' dbname=x", "7731"),
        ("Server=db;Password=postgres", "postgres"),
        ("jdbc:postgresql://db/x?user=ann&password=h4nter-22&ssl=true", "h4nter"),
        ("https://docs.example/c?sv=2024&sig=Ab%2F91xxT0", "91xxT0"),
        ('{"type": "service_account", "client_secret": "GOC-77aa01"}', "77aa01"),
    ],
)
def test_the_credential_in_a_connection_string_is_masked_whatever_the_variable_is_called(project, value, hidden):
    secrets.protect_environment({"STORAGE": value})
    shown = secrets.redact(f"cannot connect with {value}")
    assert hidden not in shown
    assert shown.startswith(f"cannot connect with {value[:9]}")
    assert secrets.redact("We use postgres.") == "We use postgres."


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("bad Server=db;Password=a b;Encrypt=true", "bad Server=db;Password=[secret];Encrypt=true"),
        ("AccountKey=Zm9v/a+b==;Suffix=x", "AccountKey=[secret];Suffix=x"),
        ("password=pw dbname=x", "password=[secret] dbname=x"),
        ("no route to redis://ann:pw@cache:6379", "no route to redis://ann:[secret]@cache:6379"),
        ("max_tokens=100, sorted(key=len), Password=${DB}", "max_tokens=100, sorted(key=len), Password=${DB}"),
    ],
)
def test_an_error_shows_no_credential_even_if_no_variable_holds_it(said, shown):
    assert secrets.redact_diagnostic(said) == shown
