"""One record for each distribution that a spec may name, and the batches that they build.

The univariate ones answer as SciPy's frozen distributions do, but stand on `scipy.special` alone.
Importing `scipy.stats` takes 0.33 s, which would add two thirds to the time of a `fit`, and a
frozen distribution cannot be sliced or mixed.
"""
