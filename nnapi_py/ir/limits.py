"""Sizes past which the runtime refuses at once. docs/errors.md lists them for users."""

MAX_RANK = 16
MAX_TENSOR_BYTES = 2**32 - 1  # Android counts a tensor's bytes in 32 bits.
MAX_OPERANDS = 2**22
MAX_OPERATIONS = 2**20
MAX_NESTING = 64  # Models that refer to models, through IF and WHILE.
