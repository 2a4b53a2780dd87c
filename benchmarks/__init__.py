"""nnapi-py beside LiteRT. Run `python -m benchmarks --help` in the repository."""
