"""Fits models that a device can be taught, and anomaly detectors."""
