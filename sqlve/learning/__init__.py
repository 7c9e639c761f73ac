"""Many rows of evidence at once: scoring them, and learning tables from them."""

from sqlve.learning.explaining import explain
from sqlve.learning.fitting import Fit, FittedModel, fit
from sqlve.learning.scoring import Scores, score

__all__ = ["Fit", "FittedModel", "Scores", "explain", "fit", "score"]
