"""Measure prompting: replay, cross-validation, baselines, metrics and their tables."""
