"""Draws from elsewhere: each format becomes a `Run`, which is then matched to the model."""
