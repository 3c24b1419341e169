"""The release, and the version of the results and baseline formats that it writes."""

VERSION = "0.3.0"
FORMAT_VERSION = 3
