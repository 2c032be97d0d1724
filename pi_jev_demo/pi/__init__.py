"""Finding, installing and driving Pi, and answering its hooks."""
