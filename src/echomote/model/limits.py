"""The largest models and data that are supported. docs/limits.md lists them."""

MAX_CHANNELS = 4096
MAX_UNITS = 65_536
MAX_FEATURES = 65_536
MAX_WEIGHTS = 50_000_000
MAX_CLASSES = 1000
MAX_FRAME = 1024
MAX_SEGMENTS = 16
MAX_STEPS = 1 << 24  # float32 still counts exactly
MAX_INTEGER_FRAMES = 65_535
MAX_SAMPLE = 1e30  # a frame of these still has a finite float32 sum
MAX_MODEL_FILE = 1 << 30
