"""Files that may carry other fields, where a key spelt another way would be dropped without a word."""

from functools import cache
from typing import Any, ClassVar

from pydantic import AliasChoices, model_validator

from evalrun.base.schema import OpenModel


def bare_key(key: str) -> str:
    return key.replace("_", "").replace("-", "").replace(" ", "").casefold()


@cache
def _keys_of(model: type[OpenModel]) -> dict[str, str]:
    """Leaves out the fields that list their own spellings."""
    fields = model.model_fields.items()
    keys = [field.alias or name for name, field in fields if not isinstance(field.validation_alias, AliasChoices)]
    return {bare_key(key): key for key in keys}


class AnySpelling(OpenModel):
    """Reads `parent_id` and `parentId` as `ParentID`."""

    respells: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _settle_spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known, settled = _keys_of(cls), dict(data)
        for written, value in data.items():
            key = known.get(bare_key(written), written)
            if key not in settled and value is not None and not written.startswith("_"):
                if not cls.respells:
                    raise ValueError(f'the key "{written}" is spelt "{key}" here. Rename it.')
                settled[key] = value
        return settled


class OneSpelling(AnySpelling):
    """For a point, which builders and targets get as it is written."""

    respells = False
