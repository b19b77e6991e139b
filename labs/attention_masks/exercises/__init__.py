"""Eight steps from a mask that is a huge matrix to one that makes attention faster."""
