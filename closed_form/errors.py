"""The two ways in which well-formed input can still have no answer."""


class ImproperPosteriorError(ValueError):
    """The prior is flat in a direction that the data do not determine."""


class AccuracyError(ValueError):
    """Twelve correct digits are out of reach, so no number is given."""
