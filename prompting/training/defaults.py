"""Training's default values, in a module without imports so that `--help` starts quickly."""

DEFAULT_BUDGET = 2.5
"""The maximum of false prompts per hour of activity."""
STORED_BUDGETS = (0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0)
"""The budgets for which a model stores a threshold, so that a report can compare them."""
DEFAULT_BALANCER = "wracog"
BALANCER_NAMES = (DEFAULT_BALANCER, "none", "class_weight", "smote")
MIN_START_DAYS = 3
"""A start is learned only from at least this many days on which it is marked."""
