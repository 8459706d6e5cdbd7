"""Real Kafka clients, each behind the interface in `clients.interface`."""
