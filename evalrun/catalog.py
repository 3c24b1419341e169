"""Builds the registry: the built-in plugins, those that packages advertise, and those in the settings."""

from collections.abc import Sequence
from importlib.metadata import entry_points

from evalrun.contracts.registry import Kind, Registry
from evalrun.loading.settings import Settings
from evalrun.pipeline import catalog as pipeline
from evalrun.runtime.imports import import_attribute

ENTRY_POINT_GROUP = "evalrun.plugins"

# Import paths, so that a run loads only what it uses.
_BUILT_IN: dict[Kind, dict[str, str]] = {
    "driver": {
        "question-answering": "drivers.question_answering.driver:QuestionAnsweringDriver",
        "conversation-routing": "drivers.routing.driver:RoutingDriver",
        "agent-discovery": "drivers.discovery.driver:DiscoveryDriver",
        "prompt": "drivers.prompt.driver:PromptDriver",
    },
    "oracle": {
        "intent": "drivers.question_answering.oracles:Intents",
        "context-recall": "drivers.question_answering.oracles:ContextRecall",
        "context-precision": "drivers.question_answering.oracles:ContextPrecision",
        "answer-content": "drivers.question_answering.oracles:AnswerContent",
        "answer-noise": "drivers.question_answering.oracles:AnswerNoise",
        "llm-judge": "drivers.question_answering.rubric:LlmJudge",
        "decision-label-match": "drivers.routing.oracle:DecisionLabelMatch",
        "discovery-label-match": "drivers.discovery.oracle:DiscoveryLabelMatch",
        "agent-decision-match": "drivers.prompt.oracles:AgentDecisionMatch",
        "response-well-formed": "drivers.prompt.oracles:ResponseWellFormed",
    },
    "target": {
        "builtin": "targets.builtin:BuiltinTarget",
        "http": "targets.http:HttpTarget",
        "mrp": "targets.mrp:MrpTarget",
        "python": "targets.python:PythonTarget",
        "recorded": "targets.recorded:RecordedTarget",
    },
    "provider": {"openai": "models.providers:OpenAIProvider", "anthropic": "models.providers:AnthropicProvider"},
    "report": {
        "json": "report.json:JsonReport",
        "junit": "report.junit:JUnitReport",
        "markdown": "report.markdown:MarkdownReport",
        "csv": "report.csv:CsvReport",
        "html": "report.html.page:HtmlReport",
    },
}
# These came after the first release, so a user's plugin may already have the name, and then keeps it.
_LATER: dict[Kind, dict[str, str]] = {
    "oracle": {
        "reference-answer": "drivers.question_answering.reference:ReferenceAnswer",
        "refusal": "drivers.question_answering.refusal:Refusal",
        "document-recall": "drivers.question_answering.retrieval:DocumentRecall",
        "faithfulness": "drivers.question_answering.faithfulness:Faithfulness",
        "tool-arguments": "drivers.prompt.arguments:ToolArguments",
        "tool-calls": "drivers.question_answering.tool_calls:ToolCalls",
        "destination-match": "drivers.routing.oracle:DestinationMatch",
        "groundedness": "drivers.question_answering.groundedness:Groundedness",
        "evidence-recall": "drivers.question_answering.retrieval:EvidenceRecall",
        "citations": "drivers.question_answering.groundedness:CitationSupport",
        "context-relevance": "drivers.question_answering.faithfulness:ContextRelevance",
        "ranking": "drivers.question_answering.retrieval:Ranking",
        "completeness": "drivers.question_answering.completeness:AnswerCompleteness",
        "answer-overlap": "drivers.question_answering.overlap:AnswerOverlap",
        "context-size": "drivers.question_answering.retrieval:ContextSize",
    },
    "target": {"command": "targets.command:CommandTarget"},
    "provider": {"openai-responses": "models.providers:OpenAIResponsesProvider", "local": "models.local:LocalModel"},
}


def built_in_registry() -> Registry:
    registry = Registry()
    pipeline.register(registry)
    for kind, plugins in _BUILT_IN.items():
        for name, path in plugins.items():
            registry.add(kind, name, f"evalrun.{path}")
    for kind, plugins in _LATER.items():
        for name, path in plugins.items():
            registry.add_default(kind, name, f"evalrun.{path}")
    return registry


def build_registry(settings: Settings, given: Sequence[type] = ()) -> Registry:
    """`given` are plugin classes handed over in Python."""
    registry = built_in_registry()
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        place = f"the entry point {entry.name}"
        registry.install(import_attribute(entry.value, place), place)
    for index, path in enumerate(settings.spec.plugins):
        place = f"{settings.name}: plugins[{index}]"
        registry.install(import_attribute(path, place, settings.folder), place)
    for plugin in given:
        registry.replace(plugin)
    settings.validate(registry)
    return registry
