"""What two or more of this lab's exercises use. The next lab uses `checks` too."""
