"""Daily measures of the resident's life, and the detection of sustained shifts in them."""
