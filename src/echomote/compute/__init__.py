"""Where work runs: threads, Dask, PyTorch, and temporary files."""

from echomote.compute.run import features, scores
from echomote.compute.threads import thread_count

__all__ = ["features", "scores", "thread_count"]
