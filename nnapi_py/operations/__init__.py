"""What each operation means.

`families/` defines the operations. The modules beside it are the machinery that they share:
declared signatures, validation, the pass that resolves shapes, and evaluation with NumPy.
"""
