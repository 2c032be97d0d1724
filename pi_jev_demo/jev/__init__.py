"""Asking the judge. Start with `judge.py`."""
