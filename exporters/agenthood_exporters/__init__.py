"""Counters in, StatsD and Prometheus out, and spans over OTLP. Nothing here ever sees content."""
