"""Speed and quality measurements. Run them with `python -m benchmarks`."""
