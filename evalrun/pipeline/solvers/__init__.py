"""Goal solvers: from intents and passages to an answer."""
