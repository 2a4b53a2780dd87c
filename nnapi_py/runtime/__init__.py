"""The objects of NNAPI and their rules, for C and Python users alike."""
