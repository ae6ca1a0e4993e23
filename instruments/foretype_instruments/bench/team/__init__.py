"""A shared worker under load and faults."""
