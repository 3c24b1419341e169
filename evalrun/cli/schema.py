"""evalrun schema"""

from typing import Annotated

from typer import Argument

from evalrun.base.errors import UsageError, unknown
from evalrun.cli import flags


def schema(
    name: Annotated[str, Argument(help="suite (of any kind), one kind such as prompt, or settings.")] = "suite",
    config: flags.Config = None,
) -> None:
    """Print a JSON Schema for your editor."""
    import json

    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.loading.schemas import settings_schema, suite_schema

    with open_workspace(config) as workspace:
        registry = workspace.registry
        kinds = registry.names("driver")
        if name == "settings":
            document = settings_schema(registry)
        elif name == "suite":
            document = suite_schema(registry, kinds)
        elif name in kinds:
            document = suite_schema(registry, [name])
        else:
            raise UsageError(unknown("schema", name, ["suite", *kinds, "settings"]))
        Output(workspace, "-", "schema", "schema").write(json.dumps(document, indent=2) + "\n")
