"""What each operation means.

`families/` defines the operations, and `helpers/` holds what only they use. `android/` has the
mistakes that Android lets through, and the quirks of its CPU code. The modules beside them are the
machinery (declared signatures, validation, the pass that resolves shapes, evaluation with NumPy)
and the rules that devices share with the kernels (windows, activations, requantising).
"""
