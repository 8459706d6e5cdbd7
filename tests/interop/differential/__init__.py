"""Sends the same requests to a Kafka broker and to a Rookery broker, and compares the answers.

schemas, codec, records, codes   Kafka's wire format, sharing nothing with Rookery's codec
setup, side, aliases             the brokers: their connections, and the ids that only one knows
comparison, deliberate           where two answers differ, and which differences are meant
play                             what a scenario is written with
scenarios                        the seeded sequences of requests
"""
