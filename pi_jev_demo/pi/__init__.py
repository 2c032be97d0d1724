"""Finding, installing and driving Pi. Start with `agent.py`, then `rpc.py` and `hooks.py`."""
