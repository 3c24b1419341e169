"""The stated limits. Past one of them evalrun refuses quickly and names it."""

MAX_FILE_BYTES = 200 * 1024 * 1024
MAX_TRIALS = 1_000_000
MAX_NESTING = 64
MAX_REPLY_BYTES = 16 * 1024 * 1024
MAX_YAML_ALIAS_NODES = 10_000
MAX_REGEX_SECONDS = 1.0
