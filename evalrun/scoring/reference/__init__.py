"""Whether an answer says what a reference answer says, decided with no model."""
