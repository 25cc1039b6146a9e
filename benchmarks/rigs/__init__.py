"""The meters and stand-in hosts that the benchmarks and the tests both use."""
