"""Data, models, local training and bundles."""
