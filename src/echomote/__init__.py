"""Learn from sensor recordings; export dependency-free C."""
