"""The verdict, day summaries and chart data that the live page, notifications and report share."""
