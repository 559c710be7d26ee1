"""Fits the linear readout for classes."""
