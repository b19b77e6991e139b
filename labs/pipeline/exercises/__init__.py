"""From a model cut into stages to a schedule with hardly any waiting."""
