"""A learner's work, wherever it is kept.

history.py         one lab's events (events.py) and answers, and whose they are (identity.py)
workfolder.py      a history on disk; starting.py sets one up
receipt.py         a history in a notebook's outputs; saved_notebook.py adds its cells (cells.py)
submission.py      the histories in the file that is handed in
keeping.py         puts a lost folder back (restoring.py) from the kernel's own_notebook.py
"""
