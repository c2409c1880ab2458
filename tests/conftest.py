import os
import signal
import sys
from pathlib import Path

import pytest

os.environ.update(
    LANGGRAPH_STRICT_MSGPACK="true",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    LANGGRAPH_CLI_NO_ANALYTICS="1",
    LANGGRAPH_NO_VERSION_CHECK="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    OPENAI_API_KEY="dummy-key-for-tests",
    OPENAI_BASE_URL="http://127.0.0.1:9/v1",
)
for name in ("FORELOOK_MODEL", "FORELOOK_STORE", "OPENAI_API_BASE"):
    os.environ.pop(name, None)
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
# For `benchmarks`. At the end, so that the checkout's folders shadow no installed package.
sys.path.append(str(Path(__file__).parents[1]))
pytest.register_assert_rewrite("support.writes")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project."""
    folder = os.environ.get("FORELOOK_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FORELOOK_DATA does not name the folder of public data sets (see docs/credits.md)")
    return Path(folder).resolve()


@pytest.fixture
def server():
    from support.server import Server

    with Server() as started:
        yield started


@pytest.fixture
def store(tmp_path):
    from forelook import open_store

    with open_store(tmp_path / "runs.db") as opened:
        yield opened
