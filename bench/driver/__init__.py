"""The benchmark driver, which scripts/bench starts."""
