"""What a node does in a run. Each role looks at the ledger and names its next duty."""
