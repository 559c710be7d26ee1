"""Draws a reservoir from its settings, scales it for the signal, and quantises it."""
