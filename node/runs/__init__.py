"""What a run keeps under its run key: the manifest, the models and the rows to explain."""
