"""Replays a run from the chain or from an evidence folder, and re-derives what was decided."""
