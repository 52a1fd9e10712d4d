"""What the benchmarks share: a deployment under load, its meters and the report."""
