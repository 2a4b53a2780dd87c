"""Plain data: operand types, the immutable graph, errors, limits and settings."""
