"""Notifications for carers: the escalation queue, and the services that deliver its messages."""
