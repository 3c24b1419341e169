"""Files that may carry other fields, where a key spelt another way would be dropped without a word."""

from functools import cache, lru_cache
from typing import Any, ClassVar

from pydantic import AliasChoices, model_validator

from evalrun.base.schema import OpenModel


@lru_cache(maxsize=4096)
def bare_key(key: str) -> str:
    return key.replace("_", "").replace("-", "").replace(" ", "").casefold()


@cache
def _keys_of(model: type[OpenModel]) -> dict[str, str]:
    """Leaves out the fields that list their own spellings."""
    fields = model.model_fields.items()
    keys = [field.alias or name for name, field in fields if not isinstance(field.validation_alias, AliasChoices)]
    return {bare_key(key): key for key in keys}


@lru_cache(maxsize=1024)
def _respellings(model: type[OpenModel], keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each key that is spelt another way, with the model's spelling. Most lines of a file have the same keys."""
    known = _keys_of(model)
    pairs = [(written, known.get(bare_key(written), written)) for written in keys if not written.startswith("_")]
    return [(written, key) for written, key in pairs if key not in keys]


class AnySpelling(OpenModel):
    """Reads `parent_id` and `parentId` as `ParentID`."""

    respells: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _settle_spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        settled = data
        for written, key in _respellings(cls, tuple(data)):
            if key not in settled and data[written] is not None:
                if not cls.respells:
                    raise ValueError(f'the key "{written}" is spelt "{key}" here. Rename it.')
                settled = settled | {key: data[written]}
        return settled


class OneSpelling(AnySpelling):
    """For a point, which builders and targets get as it is written."""

    respells = False
