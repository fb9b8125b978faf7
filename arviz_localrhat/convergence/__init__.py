"""Whether the chains converged and, if not, where they disagree."""
