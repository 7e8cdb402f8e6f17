"""Seeded random kernels, checked against a plain evaluator. `python -m generated --help` has the options."""
