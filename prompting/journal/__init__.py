"""Each home's persistent storage: events, typed records, annotations and engine state."""
