"""What one organisation keeps to itself: its key, its journal and its data."""
