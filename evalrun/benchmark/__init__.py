"""Times, scores and prices any callable."""
