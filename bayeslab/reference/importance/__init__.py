"""Importance sampling on scrambled Sobol points: a reference that uses no Markov chain."""
