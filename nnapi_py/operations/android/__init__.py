"""Where Android's runtime departs from its specification. Only NNAPI's callers meet these rules."""
