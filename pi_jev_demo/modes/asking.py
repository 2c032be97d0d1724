"""A ready-made `confirm`, for a person at a notebook or a terminal."""

from ..display.text import printable

ANSWERS = {"y": True, "yes": True, "是": True, "n": False, "no": False, "否": False, "": False}


def ask_me(question: str) -> bool | None:
    """Show the gate's question, and read yes or no. Where nobody can answer, the call blocks."""
    print(printable(question), flush=True)
    try:
        while (answer := input("Run it? [y/N] ").strip().lower()) not in ANSWERS:
            print("Type yes or no.")
    except (EOFError, OSError, NotImplementedError):  # The last is a kernel with no keyboard.
        print("Nobody can answer here, so the call is blocked.")
        return None
    return ANSWERS[answer]
