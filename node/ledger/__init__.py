"""A federation's state, folded from its contracts' events."""
