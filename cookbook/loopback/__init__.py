"""Providers played by servers on loopback, for the tests and the benchmarks."""
