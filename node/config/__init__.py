"""The TOML files that users write, and the ones that commands write for them."""
