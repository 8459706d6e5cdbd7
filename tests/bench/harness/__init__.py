"""Measures Rookery and Apache Kafka in one run. docs/performance.md gives the method."""
