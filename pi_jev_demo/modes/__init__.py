"""The public `Jev` and `Pi`, which choose between the real thing and a stand-in."""
