import signal
from pathlib import Path

import pytest

from capi_tests.harness import Client

SHARED_MODELS = Path(__file__).resolve().parents[2] / "shared" / "models"

# A shell starts background jobs with Ctrl-C ignored, and the hosts under test would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def client():
    with Client() as client:
        yield client


@pytest.fixture(scope="session")
def shared_models():
    if not SHARED_MODELS.is_dir():
        pytest.skip(f"the public model files are not in {SHARED_MODELS}")
    return SHARED_MODELS
