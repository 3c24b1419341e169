"""evalrun plugins"""

from evalrun.cli import flags


def plugins(config: flags.Config = None) -> None:
    """List the pipeline stages, oracles, targets and other plugins."""
    from evalrun.cli.workspace import open_workspace
    from evalrun.contracts.registry import KINDS

    with open_workspace(config) as workspace:
        registry = workspace.registry
        rows = [
            [kind, name, (registry.get(kind, name).__doc__ or "").strip().partition("\n")[0]]
            for kind in KINDS
            for name in registry.names(kind)
        ]
        workspace.out.table(["Kind", "Name", "What it does"], rows, left=3)
