"""Times fhat beside its peers. See docs/benchmarks.md."""
