"""Trials as bytes. No secret gets past `encode_trial`."""

from typing import Any

import msgspec

from evalrun.base.jsonio import Json, encode
from evalrun.base.secrets import holds_secret, redact_all
from evalrun.records.trial import Trial, TrialSummary

decode_trial = msgspec.json.Decoder(Trial).decode
decode_summary = msgspec.json.Decoder(TrialSummary).decode

# The suite's names and evalrun's own words, by which a trial is found and read. All else is masked.
_UNMASKED = frozenset(
    {"suite", "cell", "case", "status", "skipReason", "failedStage", "fingerprint", "oracle", "category", "basis"}
)
_LISTS_OF_RECORDS = ("checks", "checkErrors")


def encode_trial(trial: Trial) -> bytes:
    encoded = encode(trial)
    if not holds_secret(encoded):
        return encoded
    record = _masked(msgspec.json.decode(encoded))
    record["redacted"] = trial.redacted or output_holds_secret(trial)
    return encode(record)


def output_holds_secret(trial: Trial) -> bool:
    return holds_secret(encode(list((trial.output or {}).values())))


def _masked(record: Json) -> Json:
    return {field: _masked_field(field, value) for field, value in record.items()}


def _masked_field(field: str, value: Any) -> Any:
    if field in _UNMASKED:
        return value
    if field in _LISTS_OF_RECORDS:
        return [_masked(item) for item in value]
    if isinstance(value, dict) and field != "details":
        # Its own keys, such as "answer" or a metric's name, are how it is read.
        return {key: redact_all(item) for key, item in value.items()}
    return redact_all(value)
