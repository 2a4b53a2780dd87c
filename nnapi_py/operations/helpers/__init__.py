"""What some families of operations share. Nothing outside `operations` needs these."""
