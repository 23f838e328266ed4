"""The replay report: one HTML file."""
