"""evalrun's public Python names. Each is imported on first use, and once released it stays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalrun.base.version import VERSION as __version__

if TYPE_CHECKING:
    from evalrun.base.errors import NothingToDecide as NothingToDecide
    from evalrun.base.errors import TrialError as TrialError
    from evalrun.benchmark.evaluator import BenchmarkCase as BenchmarkCase
    from evalrun.benchmark.evaluator import Evaluator as Evaluator
    from evalrun.benchmark.results import BenchmarkRun as BenchmarkRun
    from evalrun.benchmark.results import BenchmarkSummary as BenchmarkSummary
    from evalrun.contracts.driver import Content as Content
    from evalrun.contracts.driver import Driver as Driver
    from evalrun.contracts.oracle import Oracle as Oracle
    from evalrun.contracts.registry import Registry as Registry
    from evalrun.contracts.requests import Decision as Decision
    from evalrun.contracts.requests import DecisionRequest as DecisionRequest
    from evalrun.contracts.requests import Option as Option
    from evalrun.contracts.requests import PromptRequest as PromptRequest
    from evalrun.contracts.requests import Question as Question
    from evalrun.contracts.requests import QuestionRequest as QuestionRequest
    from evalrun.contracts.specs import SuiteSpec as SuiteSpec
    from evalrun.contracts.target import Target as Target
    from evalrun.contracts.target import TargetSpec as TargetSpec
    from evalrun.drivers.discovery.builder import build_discovery_decision as build_discovery_decision
    from evalrun.drivers.routing.builder import build_routing_decision as build_routing_decision
    from evalrun.pipeline.stages import GoalSolver as GoalSolver
    from evalrun.pipeline.stages import Intent as Intent
    from evalrun.pipeline.stages import KnowledgeBase as KnowledgeBase
    from evalrun.pipeline.stages import Plan as Plan
    from evalrun.pipeline.stages import Planner as Planner
    from evalrun.pipeline.stages import Query as Query
    from evalrun.pipeline.stages import SeedDetector as SeedDetector
    from evalrun.pipeline.stages import Sentence as Sentence
    from evalrun.pipeline.stages import Story as Story
    from evalrun.pipeline.stages import Unsure as Unsure
    from evalrun.records.cost import Pricing as Pricing
    from evalrun.records.suite import Case as Case
    from evalrun.records.trial import Check as Check
    from evalrun.report.format import ReportFormat as ReportFormat

_MODULES = {
    "benchmark.evaluator": ("BenchmarkCase", "Evaluator"),
    "benchmark.results": ("BenchmarkRun", "BenchmarkSummary"),
    "records.cost": ("Pricing",),
    "contracts.driver": ("Content", "Driver"),
    "base.errors": ("NothingToDecide", "TrialError"),
    "contracts.oracle": ("Oracle",),
    "contracts.registry": ("Registry",),
    "contracts.requests": ("Decision", "DecisionRequest", "Option", "PromptRequest", "Question", "QuestionRequest"),
    "contracts.specs": ("SuiteSpec",),
    "records.suite": ("Case",),
    "contracts.target": ("Target", "TargetSpec"),
    "records.trial": ("Check",),
    "drivers.discovery.builder": ("build_discovery_decision",),
    "drivers.routing.builder": ("build_routing_decision",),
    "pipeline.stages": (
        "GoalSolver",
        "Intent",
        "KnowledgeBase",
        "Plan",
        "Planner",
        "Query",
        "SeedDetector",
        "Sentence",
        "Story",
        "Unsure",
    ),
    "report.format": ("ReportFormat",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["__version__"]
__all__ += sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evalrun' has no attribute {name!r}")
    return getattr(import_module(f"evalrun.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
