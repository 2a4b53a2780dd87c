"""The Python API. Its public names are those that `nnapi_py` exports."""
