"""evalrun's public Python names. Each is imported on first use, and once released it stays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalrun.core.version import VERSION as __version__

if TYPE_CHECKING:
    from evalrun.benchmark.evaluator import BenchmarkCase as BenchmarkCase
    from evalrun.benchmark.evaluator import Evaluator as Evaluator
    from evalrun.benchmark.results import BenchmarkRun as BenchmarkRun
    from evalrun.benchmark.results import BenchmarkSummary as BenchmarkSummary
    from evalrun.core.cost import Pricing as Pricing
    from evalrun.core.driver import Content as Content
    from evalrun.core.driver import Driver as Driver
    from evalrun.core.errors import NothingToDecide as NothingToDecide
    from evalrun.core.errors import TrialError as TrialError
    from evalrun.core.oracle import Oracle as Oracle
    from evalrun.core.registry import Registry as Registry
    from evalrun.core.requests import Decision as Decision
    from evalrun.core.requests import DecisionRequest as DecisionRequest
    from evalrun.core.requests import Option as Option
    from evalrun.core.requests import PromptRequest as PromptRequest
    from evalrun.core.requests import Question as Question
    from evalrun.core.requests import QuestionRequest as QuestionRequest
    from evalrun.core.specs import SuiteSpec as SuiteSpec
    from evalrun.core.suite import Case as Case
    from evalrun.core.target import Target as Target
    from evalrun.core.target import TargetSpec as TargetSpec
    from evalrun.core.trial import Check as Check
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
    from evalrun.report.format import ReportFormat as ReportFormat

_MODULES = {
    "benchmark.evaluator": ("BenchmarkCase", "Evaluator"),
    "benchmark.results": ("BenchmarkRun", "BenchmarkSummary"),
    "core.cost": ("Pricing",),
    "core.driver": ("Content", "Driver"),
    "core.errors": ("NothingToDecide", "TrialError"),
    "core.oracle": ("Oracle",),
    "core.registry": ("Registry",),
    "core.requests": ("Decision", "DecisionRequest", "Option", "PromptRequest", "Question", "QuestionRequest"),
    "core.specs": ("SuiteSpec",),
    "core.suite": ("Case",),
    "core.target": ("Target", "TargetSpec"),
    "core.trial": ("Check",),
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
