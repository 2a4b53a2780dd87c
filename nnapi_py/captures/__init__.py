"""Captures: a model with its first inputs and outputs, and the file that holds them."""
