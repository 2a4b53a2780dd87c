"""Export a model as nnapi-cpu's plan, with the C that runs it and no need for NNAPI or Python.

`compiling` makes the plan, `sources` writes the C that is particular to the model, and `directory`
adds the kernels and the fixed sources in `instance/`, `program/` and `board/`.
"""
