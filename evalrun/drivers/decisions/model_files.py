"""The files that a decision suite keeps for its models: prompts and calibrations."""

from evalrun.base.errors import TrialError
from evalrun.base.schema import as_json
from evalrun.contracts.driver import SuiteSource
from evalrun.drivers.decisions.specs import CalibrationFile, DecisionSuiteSpec
from evalrun.drivers.decisions.wording import DEFAULT_PROMPT_NAME
from evalrun.drivers.sandbox import names_in


def read_calibrations(spec: DecisionSuiteSpec, source: SuiteSource) -> dict[str, dict[str, list[float]]]:
    """A and B, by model and question."""
    fits: dict[str, dict[str, list[float]]] = {}
    found = source.document(spec.calibration_file, "calibrationFile") if spec.calibration_file else None
    if found and (file := source.parse(CalibrationFile, as_json(found[1]), found[0])):
        for entry in file.calibrations:
            if entry.question in fits.setdefault(entry.model, {}):
                source.problem(found[0], f'"{entry.question}" is calibrated twice for "{entry.model}". Keep one.')
            fits[entry.model][entry.question] = [entry.a, entry.b]
    return fits


def read_prompts(spec: DecisionSuiteSpec, source: SuiteSource) -> dict[str, str]:
    names = [cell.prompt_name for cell in (*(spec.cells or []), *(spec.plugin_combos or []))]
    names += [str(name) for key in ("promptName", "prompt_name") for name in spec.matrix.get(key, ())]
    prompts = {}
    for name in dict.fromkeys([*filter(None, names), DEFAULT_PROMPT_NAME]):
        file = f"prompts/{name}.md"
        if name == DEFAULT_PROMPT_NAME and not source.exists(file):
            continue
        if (text := source.text(file, "promptName")) is not None:
            prompts[name] = text
            if fault := _prompt_fault(text):
                source.problem(source.place("promptName"), f"{file}: {fault}")
    return prompts


def _prompt_fault(text: str) -> str | None:
    if not text.strip():
        return "is empty. Fill it in."
    try:
        undefined = sorted(names_in(text) - {"state", "questions"})
    except TrialError as error:
        return f"{error}. Correct it."
    return f'"{undefined[0]}" is undefined. A decision prompt may use state and questions.' if undefined else None
