import msgspec
import pytest

from evalrun.base import secrets
from evalrun.records.trial import Check, CheckError, Trial
from evalrun.store.records import decode_trial, encode_trial

SECRET = "open-sesame-42"
TRIAL = {"suite": "s", "cell": "c", "case": "q", "repeat": 0, "status": "failed"}


@pytest.fixture(autouse=True)
def known_secret():
    secrets.protect(SECRET)
    yield
    secrets.forget_all()


@pytest.mark.parametrize(
    "field",
    [
        {"reason": SECRET},
        {"blame": SECRET},
        {"ran": {"model": SECRET}},
        {"facts": {"picks": {SECRET: [SECRET]}}},
        {"trace": [{"request": SECRET}]},
        {"output": {"answer": SECRET}},
        {"checks": (Check(passed=False, message=SECRET, found=(SECRET,), details={SECRET: 1}),)},
        {"check_errors": (CheckError(oracle="own", message=SECRET),)},
    ],
    ids=lambda field: next(iter(field)),
)
def test_a_secret_is_masked_wherever_it_stands(field):
    record = encode_trial(Trial(**TRIAL, **field))
    assert SECRET.encode() not in record
    assert b"[secret]" in record
    assert decode_trial(record).redacted is ("output" in field)


def test_a_new_field_is_masked_without_being_listed():
    later = msgspec.defstruct("Later", [("remark", str, "")], bases=(Trial,), kw_only=True)
    assert SECRET.encode() not in encode_trial(later(**TRIAL, remark=SECRET))


def test_a_secret_that_spells_one_of_our_words_leaves_the_trial_readable():
    secrets.protect("failed")
    secrets.protect("answer")
    trial = decode_trial(encode_trial(Trial(**TRIAL, output={"answer": "It failed."})))
    assert trial.status == "failed"
    assert trial.output == {"answer": "It [secret]."}
