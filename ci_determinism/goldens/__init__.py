"""Goldens to and from files."""
