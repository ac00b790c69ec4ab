"""Numerical integration over one or two continuous outer variables."""
