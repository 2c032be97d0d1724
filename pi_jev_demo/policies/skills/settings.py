"""The `skills` section of the settings."""

from dataclasses import dataclass

from ..ranges import check_range


@dataclass(frozen=True)
class SkillSettings:
    min_fit: float = 0.5
    """Load nothing if the probability that some skill fits is below this."""
    min_probability: float = 0.35
    """Load nothing if the chosen skill's own probability is below this."""
    shortlist_above: int = 20
    """A larger catalogue is shortlisted first."""
    shortlist: int = 5
    """How many skills each group of a large catalogue sends on to the second stage."""

    def __post_init__(self) -> None:
        check_range(self, "min_fit", 0.0, 1.0)
        check_range(self, "min_probability", 0.0, 1.0)
        check_range(self, "shortlist_above", 1, 50)
        check_range(self, "shortlist", 1, 20)
