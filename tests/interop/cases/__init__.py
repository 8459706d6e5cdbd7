"""What the clients can count on. Every case holds for Apache Kafka 3.9 too."""
