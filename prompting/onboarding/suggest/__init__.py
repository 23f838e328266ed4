"""Derive presence settings, routines and watch rules from unlabelled history."""

from prompting.onboarding.suggest.suggestion import Finding, Suggestion, suggest_settings

__all__ = ["Finding", "Suggestion", "suggest_settings"]
