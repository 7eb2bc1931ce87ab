class InputError(ValueError):
    """Something that the user gave is unusable. The message is one line: what, and why."""
