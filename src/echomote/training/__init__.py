"""Makes models: topologies, input scaling, quantisation and readout solvers."""
