"""What evalrun stores: suites, trials, metrics and runs."""
