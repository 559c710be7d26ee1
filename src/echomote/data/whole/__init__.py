"""Reads logs of any length whole, in bounded memory, for running them as streams."""
