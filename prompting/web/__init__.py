"""The web interface that the daemon serves to carers, experimenters and the resident."""
