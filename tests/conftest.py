import os
import signal
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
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
for name in ("FORELOOK_MODEL", "FORELOOK_STORE", "OPENAI_API_BASE", "OPENAI_API_VERSION"):
    os.environ.pop(name, None)
# No provider's client may find a real account, or look for one on the network.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_", "AZURE_", "GEMINI_", "GOOGLE_"))]:
    del os.environ[name]
os.environ.update(
    dict.fromkeys(["ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY", "OLLAMA_API_KEY"], "dummy-for-tests"),
    **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy-for-tests"),
    **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull),
    **dict.fromkeys(["ANTHROPIC_BASE_URL", "AWS_ENDPOINT_URL", "GOOGLE_GEMINI_BASE_URL"], "http://127.0.0.1:9"),
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    OLLAMA_HOST="127.0.0.1:9",
)
with suppress(PackageNotFoundError):
    if int(version("langchain-google-genai").partition(".")[0]) < 4:
        raise SystemExit('This langchain-google-genai may ignore a loopback address. Run: pip install -e ".[test]"')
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
def provider(request):
    """An imitation of the provider that `support.providers.on_providers` names."""
    from support.providers import Served

    with Served(request.param) as started:
        yield started


@pytest.fixture
def store(tmp_path):
    from forelook import open_store

    with open_store(tmp_path / "runs.db") as opened:
        yield opened
