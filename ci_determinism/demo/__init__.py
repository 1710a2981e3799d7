"""The training script that the demo copies and runs."""
