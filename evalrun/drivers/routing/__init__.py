"""Whether a new message stays with the agent that spoke last."""
