"""The nnapi-py command."""
