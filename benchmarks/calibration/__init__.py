"""Coverage, error and power of the defaults. Run it with `python -m benchmarks.calibration`."""
