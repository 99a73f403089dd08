"""The Solidity contracts, their compiled artifacts, and a typed client for them."""
