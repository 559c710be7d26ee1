"""Chips: their tool chains, their simulators, and what firmware costs on them."""
