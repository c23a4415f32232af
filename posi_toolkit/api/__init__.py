"""The public calls: wiring from arguments to results."""
