"""Explaining a model, offline or through the federation, in the units of the data."""
