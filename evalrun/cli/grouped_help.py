"""Help that lists a command's many flags by topic."""

from typing import Any

from typer.core import TyperCommand

_TOPICS = {
    "Where things are": ("suites_dir", "examples", "config", "store"),
    "What to run": ("suite", "combo", "case", "tag", "limit", "target", "model", "base_url", "repeats", "dry_run"),
    "What to measure": ("metric", "judge", "ignore_check", "objective", "race"),
    "Gates": ("min", "max", "baseline", "regression", "no_gate"),
    "Output": ("name", "by", "verbose", "quiet", "json", "junit", "markdown", "csv", "html", "format"),
    "Pace": ("concurrency", "timeout", "judge_concurrency", "check_timeout", "retries", "delay"),
    "Cost": ("cache", "cache_only", "max_cost"),
    "Long runs": ("resume", "shard", "scheduler"),
    "Cells of the built-in pipeline": (
        *("planner_plugin", "seed_detector_plugin", "kb_plugin", "goal_solver_plugin", "mode", "profile"),
    ),
}


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {param.name: param.get_help_record(ctx) for param in self.get_params(ctx)}
        sections = {topic: [records.pop(name) for name in names] for topic, names in _TOPICS.items()}
        for topic, rows in (sections | {"Other": list(records.values())}).items():
            with formatter.section(topic):
                formatter.write_dl([row for row in rows if row])
