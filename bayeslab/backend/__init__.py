"""The sampled side: PyMC models of a plan, and their samplers. It never sees the exact answer."""
