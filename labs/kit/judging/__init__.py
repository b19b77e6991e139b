"""What judges share. All of it runs in the parent process."""
