"""Cross-validated comparison of ways to learn from an imbalanced table."""
