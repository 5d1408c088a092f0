"""Sends a job to Slurm: scripts, the submission's folder, requeueing and waiting."""
