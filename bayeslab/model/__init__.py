"""A spec and its statistics, resolved. Both the exact and the sampled side read it."""
