"""One set of colours for timelines, plots and diagrams."""

# All of middle lightness, for a contrast near 4:1 on white and on black: a saved output cannot
# know the reader's theme.
PALETTE = {
    "blue": "#3b7ddd",  # Pi, and the model that acts in it
    "purple": "#8e66e0",  # Jev, and its probabilities
    "teal": "#128c99",  # plain code: rules and policies
    "green": "#1f9254",  # allowed, kept, right
    "amber": "#b37414",  # unsure, shortened, a stand-in
    "red": "#dc4a45",  # blocked, dropped, wrong
    "grey": "#777e88",  # the user, and all that is secondary
}

_MEANINGS = {
    "green": "allow allowed pass passed done keep kept yes right real live",
    "amber": "ask ask_user judge replaced sent unchecked truncate truncated simulated scripted",
    "red": "block blocked refuse withheld not drop dropped no wrong error",
    "blue": "recorded",
    "teal": "trace",
    "grey": "none",
}
_COLOUR_OF = {word: colour for colour, words in _MEANINGS.items() for word in words.split()}

OUTCOMES = {"allow", "ask_user", "block", "keep", "truncate", "trace", "drop", "right", "wrong"}
"""The words that a table shows as badges."""


def colour_of(word: str, default: str = "teal") -> str:
    """The palette's name for an outcome or a mode, so that "block" is red in every picture."""
    return _COLOUR_OF.get(word.partition(" ")[0], default)


def tint(colour: str, opacity: float) -> str:
    """A see-through shade, written as rgba() because JupyterLab's sanitiser drops #rrggbbaa."""
    red, green, blue = bytes.fromhex(PALETTE[colour][1:])
    return f"rgba({red},{green},{blue},{opacity})"
