"""`python -m nnapi_py` is the nnapi-py command."""

import sys

from nnapi_py.cli.main import main

sys.exit(main())
