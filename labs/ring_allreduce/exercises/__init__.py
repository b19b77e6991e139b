"""From one message to a training step whose messages cost nothing."""
