"""Designs and fits a kernel perceptron."""
