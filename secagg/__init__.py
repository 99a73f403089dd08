"""Secure aggregation with one-time CKKS keys: pure functions, with no chain and no torch."""
