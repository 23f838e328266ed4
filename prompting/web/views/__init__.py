"""The JSON documents that the page's scripts render, built from a home's status and journal."""
