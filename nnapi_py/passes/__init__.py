"""Rewrites of a resolved graph that belong to no one device."""
