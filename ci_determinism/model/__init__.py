"""Frozen values that the stages share."""
