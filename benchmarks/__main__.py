import os
import sys

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads, as in a C program.
    os.environ.setdefault("NNAPI_PY_OPENCL", "all")

    from benchmarks.command import main

    sys.exit(main())
