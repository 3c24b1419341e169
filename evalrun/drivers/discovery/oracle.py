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
        picked = f"{output['pick']} ({output['confidence']:.2f})"
        if case.expected["label"] == "none":
            action = f"would inject {picked}" if output["wouldInject"] else "would inject nothing"
            return Check(passed=not output["wouldInject"], message=f"labelled none; {action}")
        wanted = case.expected["agentId"]
        return Check(passed=same_id(output["pick"], wanted), message=f"labelled {wanted}; picked {picked}")
