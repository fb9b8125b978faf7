"""The one door for input, the bridge to the array code, and row labels."""
