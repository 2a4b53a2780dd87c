"""The intermediate representation: operand types, the immutable graph, errors and limits."""
