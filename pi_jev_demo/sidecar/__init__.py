"""The Python process that everyday Pi starts, and the installation that lets Pi find it.

Pi waits for this to import, so whatever is slow, httpx above all, is imported when first used.
"""
