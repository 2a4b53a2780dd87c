"""Put a graph in NNAPI's own terms, for where NNAPI is the product: exports and feature levels."""

from nnapi_py.passes.legalize.graphs import Legalized, legalize

__all__ = ["Legalized", "legalize"]
