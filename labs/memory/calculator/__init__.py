"""What `python -m labs.memory` needs besides the chapter's own formulas."""
