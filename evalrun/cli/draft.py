"""evalrun draft"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evalrun.base.errors import Exit
from evalrun.cli import flags
from evalrun.cli.import_ import To, run_command

if TYPE_CHECKING:
    from evalrun.cli.workspace import Workspace
    from evalrun.importers.draft import Drafting
    from evalrun.records.corpus import Document


def draft(
    documents: Annotated[Path, Argument(metavar="DOCUMENTS", help="A folder, a glob or a file.")],
    to: To,
    count: Annotated[int, Option(metavar="N", min=1, max=10_000, help="How many questions to keep.")] = 20,
    config: flags.Config = None,
    store: flags.Store = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    concurrency: flags.Concurrency = 8,
    timeout: flags.Timeout = None,
    retries: flags.Retries = 2,
    cache: flags.Cache = False,
    cache_only: flags.CacheOnly = False,
    max_cost: flags.MaxCost = None,
) -> None:
    """Have a model draft questions over your documents.

    It never overwrites.
    """
    parameters = dict(locals())
    import asyncio

    from evalrun.api.flags import SuiteFlags
    from evalrun.cli.workspace import open_workspace
    from evalrun.importers.draft import Drafting
    from evalrun.importers.new_suite import check_destination
    from evalrun.loading.corpus.reading import read_documents
    from evalrun.store.replies import StoredReplies

    options = flags.gathered(SuiteFlags, parameters).run_options()
    with open_workspace(config, store) as workspace:
        check_destination(to, documents)
        workspace.use_model(model, base_url)
        services = workspace.services(options)
        corpus = read_documents(documents, workspace.note)
        with workspace.err.console.status("Drafting") as status:
            drafting = Drafting(services, count, lambda now: status.update(f"{_tally(now)} Wanted: {count}."))
            if cache or cache_only:
                services.use_cache(StoredReplies(workspace.store))
            interrupted = False
            try:
                asyncio.run(drafting.run(corpus))
            except KeyboardInterrupt:
                drafting.stopped, interrupted = "it was interrupted", True
        _report(drafting, count, workspace)
        if drafting.suite.cases:
            _write(drafting, documents, corpus, to, workspace)
    if interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    kept = len(drafting.suite.cases)
    if drafting.stopped or not kept or (drafting.errors and kept < count):
        raise typer.Exit(Exit.NOT_MEASURED)


def _tally(drafting: "Drafting") -> str:
    return f"Kept {len(drafting.suite.cases):,} of {drafting.drafted:,} drafted."


def _report(drafting: "Drafting", count: int, workspace: "Workspace") -> None:
    from evalrun.base.text import plural
    from evalrun.records.metrics import show_value

    out, kept = workspace.out, len(drafting.suite.cases)
    share = f" That is {kept / drafting.drafted:.0%}." if drafting.drafted else ""
    cost = f" Cost: {show_value(drafting.cost_usd, 'usd')}." if drafting.cost_usd else ""
    out.line(_tally(drafting), share, cost)
    for reason, times in drafting.rejected.most_common():
        out.paragraph(f"{times:,} not kept: {reason}", indent=2)
    if drafting.errors:
        out.paragraph(f"{plural(len(drafting.errors), 'call')} failed: {drafting.errors[-1]}", indent=2)
    if drafting.stopped:
        workspace.note(f"The draft is unfinished: {drafting.stopped}.")
    elif kept < count and not drafting.errors:
        workspace.note(f"Kept {kept:,} of the {count:,} wanted. Use a stronger model, or more documents.")


def _write(drafting: "Drafting", source: Path, corpus: "list[Document]", to: Path, workspace: "Workspace") -> None:
    suite = drafting.suite
    suite.keys = {"title": "Drafted by a model"} | suite.keys
    suite.notes.append("A model wrote these questions. Each quote was found in its document: read the rest yourself.")
    readable_folders = (to.resolve().parent, *workspace.settings.allowed_paths)
    if any(source.resolve().is_relative_to(folder) for folder in readable_folders):
        suite.keys["documents"] = Path(os.path.relpath(source.resolve(), to.resolve())).as_posix()
    else:
        for document in corpus:
            suite.add_document(document.text, document.id, document.title)
        suite.notes.append(
            f"{source} is outside the suites folder, so the suite has a copy. To follow the originals, "
            'list them under allowPaths in evalrun.yaml, and point "documents" at them.'
        )
    suite.write(to)
    workspace.out.line(("created ", "green"), f"{to}: {suite.contents()}")
    for note in suite.notes:
        workspace.out.paragraph(note, indent=2)
    workspace.out.line(f"Next: {run_command(to)}")
