"""Singular regions, and the diagnosis of a state."""
