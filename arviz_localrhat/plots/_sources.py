"""Words that several plots share."""


def chance_note(n_parameters: int, prob: float) -> str:
    """End a caption with how many sound parameters may leave their band, if any is likely to."""
    expected = n_parameters * (1 - prob)
    if expected < 0.5:
        return ""
    return f" About {max(expected, 1):,.0f} of {n_parameters:,} can leave the band by chance."
