"""What all models share that answer once a recording: their examples and their features."""
