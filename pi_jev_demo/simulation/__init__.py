"""Every stand-in, and nothing else."""
