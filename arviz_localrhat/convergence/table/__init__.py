"""The parts of `summary`: its options, its digits, its three formats and their display."""
