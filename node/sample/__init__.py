"""A sample of MNIST for the demo. README.md credits it."""
