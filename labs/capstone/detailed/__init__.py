"""The planner's detailed model: a tuned trainer, with more settings and more costs.

`labs.capstone.planning` is the chapter's, which can be worked by hand and judges its exercise.
"""
