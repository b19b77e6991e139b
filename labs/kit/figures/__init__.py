"""What the labs' figures share: the style of a chart, and shapes for drawings."""
