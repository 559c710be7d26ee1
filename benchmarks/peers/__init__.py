"""The methods that echomote is compared with, each at its best settings. Results are cached as files."""
