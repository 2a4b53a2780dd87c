"""What each operation means.

`families/` defines the operations, and `helpers/` holds what only they use. The modules beside
them are the machinery (declared signatures, validation, the pass that resolves shapes, evaluation
with NumPy) and the rules that devices share with the kernels (windows, activations, requantising).
"""
