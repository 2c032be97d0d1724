"""Check a judge's probabilities against labels, and choose thresholds from the result."""

from .cases import Case, Labelled, read_cases
from .measures import Bin, Coverage, Rate, accuracy, calibration_error, coverage, reliability
from .report import Calibration, Report, Tuning, calibrate
from .thresholds import Bands, Costs, Outcome, choose_bands, evaluate, split

__all__ = [
    "Bands",
    "Bin",
    "Calibration",
    "Case",
    "Costs",
    "Coverage",
    "Labelled",
    "Outcome",
    "Rate",
    "Report",
    "Tuning",
    "accuracy",
    "calibrate",
    "calibration_error",
    "choose_bands",
    "coverage",
    "evaluate",
    "read_cases",
    "reliability",
    "split",
]
