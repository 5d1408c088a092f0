"""``check``: whether the GPUs of this node are fit for work."""
