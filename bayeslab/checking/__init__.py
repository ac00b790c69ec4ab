"""Where the exact and the sampled side meet."""
