"""Each module emits the steps of one family of kernels, and knows nothing of operations."""
