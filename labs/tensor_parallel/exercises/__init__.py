"""From a matrix cut in two to a transformer block that trains on many ranks."""
