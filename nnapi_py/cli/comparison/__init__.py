"""What `compare` finds out: which operation goes wrong, and why a model drifts."""
