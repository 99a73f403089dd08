"""The transport to an EVM chain: requests, transactions and logs. It knows nothing of rounds."""
