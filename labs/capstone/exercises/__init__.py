"""From weighing a real model to planning the training of a large one."""
