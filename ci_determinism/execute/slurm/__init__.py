"""Runs a command as a Slurm job."""
