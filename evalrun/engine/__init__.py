"""Plans a run and executes its trials, here or on a cluster."""
