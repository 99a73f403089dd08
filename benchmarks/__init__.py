"""A regular package, or the `benchmarks` package that a dependency installs would hide this folder."""
