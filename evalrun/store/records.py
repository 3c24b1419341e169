"""Trials as bytes. No secret gets past `encode_trial`."""

import msgspec

from evalrun.base.jsonio import encode
from evalrun.base.secrets import holds_secret, redact_all
from evalrun.records.trial import Trial, TrialSummary

decode_trial = msgspec.json.Decoder(Trial).decode
decode_summary = msgspec.json.Decoder(TrialSummary).decode


def encode_trial(trial: Trial) -> bytes:
    encoded = encode(trial)
    if not holds_secret(encoded):
        return encoded
    # Only what a target or an oracle wrote: ids, statuses and keys must stay readable.
    record = msgspec.json.decode(encoded)
    record["redacted"] = holds_secret(encode(list((trial.output or {}).values()))) or trial.redacted
    for key in ("reason", "trace"):
        record[key] = redact_all(record[key])
    for key in ("output", "ran", "facts"):
        record[key] = record[key] and {name: redact_all(value) for name, value in record[key].items()}
    for check in record["checks"]:
        for key in ("message", "found", "details"):
            check[key] = redact_all(check[key])
    return encode(record)
