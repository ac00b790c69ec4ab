"""Closed-form posteriors of blocks, given the outer variables."""
