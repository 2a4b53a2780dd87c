"""Android's Neural Networks API on ordinary Linux."""
