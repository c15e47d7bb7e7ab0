"""What can be known about a DML script without running it."""
