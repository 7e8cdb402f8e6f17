"""Seeded random command graphs over all devices of the platform, checked against a plain model."""
