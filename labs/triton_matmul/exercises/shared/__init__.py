"""What two or more of this lab's exercises use."""
