"""The read-only HTTP face of a federation: REST, events, metrics and the dashboard."""
