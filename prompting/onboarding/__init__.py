"""From a broker, a history or a demonstration to a home file."""
