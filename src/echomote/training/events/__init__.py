"""Trains a model that listens for ever: it learns events against a background, and keeps to a rate of false alarms."""
