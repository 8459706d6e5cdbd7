"""How long Rookery and Kafka keep a producer waiting after each kind of fault."""
