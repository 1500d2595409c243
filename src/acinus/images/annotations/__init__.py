"""Regions that users drew, in the formats of their programs."""
