"""Plugin combinations: pins, the older modes and profiles that stand for them, and the defaults."""

from typing import Literal, get_args

from evalrun.base.jsonio import Json
from evalrun.base.schema import Name
from evalrun.contracts.driver import DefaultCell
from evalrun.contracts.specs import CellSpec

Mode = Literal["symbolic-only", "llm-assisted"]
Profile = Literal["fast", "balanced", "thinkingdb"]

MODE_PINS: dict[str, dict[str, str]] = {
    "symbolic-only": {"seedDetectorPlugin": "sd-symbolic", "goalSolverPlugin": "gs-symbolic"},
    "llm-assisted": {"seedDetectorPlugin": "sd-llm-fast", "goalSolverPlugin": "gs-llm-fast"},
}
_STAGES = ("seedDetectorPlugin", "kbPlugin", "goalSolverPlugin")
_DEFAULT_PINS = {
    "symbolic-fast": ("sd-symbolic", "kb-fast", "gs-symbolic"),
    "llm-fast-balanced": ("sd-llm-fast", "kb-balanced", "gs-llm-fast"),
    "llm-deep-thinkingdb": ("sd-llm-deep", "kb-thinkingdb", "gs-llm-deep"),
}


class Combo(CellSpec):
    planner_plugin: Name | None = None
    seed_detector_plugin: Name | None = None
    kb_plugin: Name | None = None
    goal_solver_plugin: Name | None = None
    processing_mode: Mode | None = None
    retrieval_profile: Profile | None = None

    def config(self) -> Json:
        implied = dict(MODE_PINS.get(self.processing_mode or "", {}))
        if self.retrieval_profile:
            implied["kbPlugin"] = f"kb-{self.retrieval_profile}"
        return implied | super().config()

    def aliases(self) -> dict[str, list[str]]:
        config = self.config()
        pins = {stage: config.get(stage, "") for stage in MODE_PINS["symbolic-only"]}
        modes = ["symbolic-only"] if pins == MODE_PINS["symbolic-only"] else []
        modes += ["llm-assisted"] if any("llm" in pin.split("-") for pin in pins.values()) else []
        profiles = [profile for profile in get_args(Profile) if config.get("kbPlugin") == f"kb-{profile}"]
        return {"processingMode": modes, "retrievalProfile": profiles}

    def is_auto(self) -> bool:
        return self.planner_plugin is not None and not all(stage in self.config() for stage in _STAGES)


def _cell(**written: object) -> DefaultCell:
    return DefaultCell(Combo.model_validate(written))


def legacy_cells(modes: list[Mode] | None, profiles: list[Profile] | None) -> list[DefaultCell]:
    """Modes × profiles. A mode that was filled in may be skipped for want of a model."""
    return [
        _cell(label=f"{mode} + {profile}", processingMode=mode, retrievalProfile=profile, optional=not modes)
        for mode in modes or get_args(Mode)
        for profile in profiles or get_args(Profile)
    ]


def default_combos() -> list[DefaultCell]:
    planners = ("planner-default", "planner-depth")
    return [_cell(label=f"{planner} (auto)", plannerPlugin=planner, optional=True) for planner in planners] + [
        _cell(label=label, optional=True, **dict(zip(_STAGES, pins, strict=True)))
        for label, pins in _DEFAULT_PINS.items()
    ]
