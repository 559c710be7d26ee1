"""Fits readouts whose outputs are numbers."""
