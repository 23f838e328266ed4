"""One module per log layout. Each parses the cells that follow a timestamp."""
