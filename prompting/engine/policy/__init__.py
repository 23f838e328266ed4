"""From a need to a prompt, and from a condition to an alert."""
