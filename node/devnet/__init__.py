"""A local chain for trials and tests, on Foundry's Anvil."""
