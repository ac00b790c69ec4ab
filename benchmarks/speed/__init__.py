"""Times bayeslab beside its peers: `python -m benchmarks.speed [TOPIC ...]`."""
