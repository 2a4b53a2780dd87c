"""The C API: pointers become objects, and exceptions become result codes."""
