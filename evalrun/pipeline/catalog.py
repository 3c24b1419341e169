"""The built-in stages, by import path so that naming them loads nothing."""

from evalrun.contracts.registry import Kind, Registry

# Within a kind, cheapest first. Planners choose among these alone.
BUILT_IN: dict[Kind, dict[str, str]] = {
    "planner": {
        "planner-default": "planners:DefaultPlanner",
        "planner-depth": "planners:DepthPlanner",
    },
    "seed-detector": {
        "sd-symbolic": "detectors.symbolic:SymbolicDetector",
        "sd-llm-fast": "detectors.llm:FastModelDetector",
        "sd-llm-deep": "detectors.llm:DeepModelDetector",
    },
    "kb": {
        "kb-fast": "kb.lexical:FastKb",
        "kb-balanced": "kb.lexical:BalancedKb",
        "kb-dense": "kb.dense:DenseKb",
        "kb-thinkingdb": "kb.thinking:ThinkingKb",
    },
    "goal-solver": {
        "gs-symbolic": "solvers.symbolic:SymbolicSolver",
        "gs-llm-fast": "solvers.llm:FastModelSolver",
        "gs-llm-deep": "solvers.llm:DeepModelSolver",
    },
}


def register(registry: Registry) -> None:
    for kind, plugins in BUILT_IN.items():
        for name, path in plugins.items():
            registry.add(kind, name, f"evalrun.pipeline.{path}")
