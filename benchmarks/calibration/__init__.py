"""The error rates of the verdict. Run `python -m benchmarks.calibration`."""
