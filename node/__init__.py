"""The daemon, and everything that joins the other packages to a chain."""
