"""Stage 2: feature vectors, computed incrementally from past sensor events only."""
