"""Batches of univariate distributions that answer as SciPy's frozen ones do.

They stand on `scipy.special`, because importing `scipy.stats` would double the time of a `fit`,
and because a batch must be sliced and mixed, which a frozen distribution cannot be.
"""
