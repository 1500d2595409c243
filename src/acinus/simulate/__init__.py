"""Lungs with known truth."""
