"""Redis, where everything durable lives."""
