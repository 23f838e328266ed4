"""The engine: events and the time in, decisions out. It reads no clock, file or socket."""
