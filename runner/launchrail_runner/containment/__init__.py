"""Keeps each job's processes, files and network apart from everything else."""
