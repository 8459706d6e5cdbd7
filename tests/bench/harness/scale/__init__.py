"""How Rookery's costs grow with partitions, bytes of log and connections."""
