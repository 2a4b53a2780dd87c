"""The machine and the process that we are a guest in: its files, its CPUs and its memory."""
