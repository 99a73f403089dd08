"""A whole federation on one machine: a real chain, and a process for each site."""
