"""The resident's display, and the carer's pages for its tablet, recordings and pictures.

Importing a `*_routes` module adds its routes to a home's blueprint. This file imports nothing,
because the child process that runs `conversion` imports it.
"""
