name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    env:
      EVALRUN_REQUIRE_BROWSER: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: make test
      - run: make lint

  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .
      - name: Gate the example suites against the baseline
        run: >-
          evalrun suite --baseline .ci/baseline.json
          --json reports/results.json --junit reports/junit.xml --csv reports/trials.csv --html reports/report.html
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: evalrun-reports
          path: reports/
