"""Proves that firmware gives the host's answers: one script is run by an interpreter and by a C driver."""
