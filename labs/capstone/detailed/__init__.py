"""The planner's detailed model: a tuned trainer, with more settings and more costs.

`labs.capstone.planning` is the simple one: it can be worked by hand, and judges the exercise.
"""
