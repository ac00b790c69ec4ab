"""Collects specs as tests, under `pytest --bayeslab`."""
