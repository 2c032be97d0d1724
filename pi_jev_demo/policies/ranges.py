"""The check that the policies' settings share."""

from ..errors import InputError


def check_range(settings: object, name: str, low: float, high: float, why: str = "") -> None:
    """The field must lie from `low` to `high`, and be a whole number if `low` is an int."""
    value = getattr(settings, name)
    if type(value) not in (int, type(low)) or not low <= value <= high:
        kind = "a whole number" if isinstance(low, int) else "a number"
        raise InputError(
            f"{name} must be {kind} from {low:.10g} to {high:.10g}{why}, not {value!r}."
        )
