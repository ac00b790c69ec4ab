"""Chunks of rows to sufficient statistics, keyed by label, that merge."""
