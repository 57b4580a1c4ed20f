"""jaxtag beside its peers: ``python -m benchmarks``."""
