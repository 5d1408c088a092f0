"""Resolves a job for a device: backends, support, memory, shards and tuning. It needs no GPU."""
