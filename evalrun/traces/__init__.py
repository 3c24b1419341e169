"""OpenTelemetry: spans from a file or an exporter, and what they say that a system did."""
