"""Whether discovery found the labelled agent, or rightly held back."""

from evalrun.contracts.oracle import Oracle
from evalrun.drivers.decisions.catalog import same_id
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output


class DiscoveryLabelMatch(Oracle):
    """The labelled agent is picked, or nothing is injected."""

    name = "discovery-label-match"
    category = "DEC"
    decisions = ("agent-discovery",)

    async def check(self, case: Case, output: Output) -> Check:
        if case.expected["label"] == "none":
            action = f"would inject {_pick(output)}" if output["wouldInject"] else "would inject nothing"
            return Check(passed=not output["wouldInject"], message=f"labelled none; {action}")
        wanted = case.expected["agentId"]
        return Check(passed=same_id(output["pick"], wanted), message=f"labelled {wanted}; picked {_pick(output)}")


def _pick(output: Output) -> str:
    """With the confidence that production holds against its threshold."""
    if output["pick"] is None:
        return "no agent"
    deciding, stated = f"{output['decidingConfidence']:.2f}", f"{output['confidence']:.2f}"
    if deciding == stated:
        return f"{output['pick']} ({stated})"
    source = "calibrated" if output["calibrated"] else "with anyApplies"
    return f"{output['pick']} ({deciding} {source}, {stated} as stated)"
