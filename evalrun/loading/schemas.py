"""JSON Schemas of suites and settings, for editors."""

from collections.abc import Sequence

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from evalrun.base.jsonio import Json
from evalrun.contracts.registry import Registry
from evalrun.loading.settings import SettingsSpec
from evalrun.loading.suites import DEFAULT_DECISION

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _definitions(models: Sequence[type[BaseModel]]) -> Json:
    return dict(models_json_schema([(model, "validation") for model in models])[1]["$defs"])


def _reference(model: type[BaseModel]) -> Json:
    return {"$ref": f"#/$defs/{model.__name__}"}


def suite_schema(registry: Registry, decisions: Sequence[str]) -> Json:
    drivers = {name: registry.get("driver", name) for name in decisions}
    definitions = _definitions([model for d in drivers.values() for model in (d.suite_model, d.case_model) if model])
    by_kind = [
        {
            "if": {
                "properties": {"decision": {"const": name}},
                "required": [] if name == DEFAULT_DECISION else ["decision"],
            },
            "then": _reference(driver.suite_model),
        }
        for name, driver in drivers.items()
    ]
    kinds = {"type": "object", "properties": {"decision": {"enum": list(decisions)}}}
    return _DIALECT | {"title": "evalrun suite"} | kinds | {"allOf": by_kind, "$defs": definitions}


def settings_schema(registry: Registry) -> Json:
    targets = {name: registry.get("target", name).spec_model for name in registry.names("target")}
    definitions = _definitions([SettingsSpec, *targets.values()])
    settings: Json = definitions.pop(SettingsSpec.__name__)
    settings["properties"]["targets"]["additionalProperties"] = {
        "properties": {"type": {"enum": list(targets)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}}, "then": _reference(model)}
            for name, model in targets.items()
        ],
    }
    return _DIALECT | settings | {"title": "evalrun settings", "$defs": definitions}
