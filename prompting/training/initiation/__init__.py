"""Training for `start: learned`, from everyday logs with no cues. `fit.py` is the entry point.

days          each day's samples, labels and time of the activity
recogniser    fit the logistic regression on rows that wRACOG has balanced
schedule      when the activity is due: by the clock, or after an anchor
trials        replay held-out days through the engine, with and without the activity
confirmed     learn from a carer's confirmed intervals, and compare with the home's present rule
"""
