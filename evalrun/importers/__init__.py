"""Makes suites: from the data sets of other tools, or from documents alone."""
