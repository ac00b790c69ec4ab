"""The exact posterior: conjugate blocks, and sums and integrals over whatever is not."""
