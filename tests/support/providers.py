"""Each provider's real LangChain client, pointed at an imitation of its server."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from forelook import Model

from . import apis
from .imitation import Imitation

KEY = "hunter2-hunter2"
CLAUDE_ON_BEDROCK = "anthropic.claude-sonnet-4-6"


def _openai(url, model, **options):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=model, base_url=url, api_key=KEY, **options)


def _azure(url, model, **options):
    from langchain_openai import AzureChatOpenAI

    return AzureChatOpenAI(model=model, azure_endpoint=url, api_key=KEY, api_version="2024-10-21", **options)


def _anthropic(url, model, **options):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model=model, base_url=url, api_key=KEY, **options)


def _gemini(url, model, **options):
    from langchain_google_genai import ChatGoogleGenerativeAI

    return ChatGoogleGenerativeAI(model=model, base_url=url, api_key=KEY, **options)


def _aws(kind):
    def client(url, model, **options):
        import langchain_aws

        access = {"aws_access_key_id": "dummy", "aws_secret_access_key": KEY, "region_name": "us-east-1"}
        return getattr(langchain_aws, kind)(model=model, endpoint_url=url, **access, **options)

    return client


def _ollama(url, model, **options):
    from langchain_ollama import ChatOllama

    return ChatOllama(model=model, base_url=url, **options)


@dataclass(frozen=True)
class Provider:
    api: apis.Api
    name: str
    client: Callable
    path: str = ""


PROVIDERS = {
    "openai": Provider(apis.OpenAI(), "openai:gpt-4.1", _openai, "/v1"),
    # LangChain uses the Responses API for the models that have no other.
    "responses": Provider(apis.Responses(), "openai:gpt-5.3-codex", _openai, "/v1"),
    "azure": Provider(apis.Azure(), "azure_openai:gpt-4.1", _azure),
    "anthropic": Provider(apis.Anthropic(), "anthropic:claude-sonnet-4-6", _anthropic),
    "gemini": Provider(apis.Gemini(), "google_genai:gemini-3.5-flash", _gemini),
    "converse": Provider(apis.Converse(), f"bedrock_converse:{CLAUDE_ON_BEDROCK}", _aws("ChatBedrockConverse")),
    "bedrock": Provider(apis.InvokeClaude(), f"bedrock:{CLAUDE_ON_BEDROCK}", _aws("ChatBedrock")),
    "ollama": Provider(apis.Ollama(), "ollama:tiny", _ollama),
    "ollama-v1": Provider(apis.OllamaAsOpenAI(), "openai:tiny", _openai, "/v1"),
    "compatible": Provider(apis.Compatible(), "openai:tiny", _openai, "/v1"),
}
MAKERS = [kind for kind in PROVIDERS if kind not in ("ollama-v1", "compatible")]
"""One for each client and API."""


class Served(Imitation):
    _ports_used = set()  # noqa: RUF012

    def __init__(self, kind):
        self.kind, self.provider = kind, PROVIDERS[kind]
        super().__init__(self.provider.api)
        # What a model refused is remembered by its address and name.
        while self.server_port in self._ports_used:
            self.server_close()
            super().__init__(self.provider.api)
        self._ports_used.add(self.server_port)
        self.base_url = self.url + self.provider.path

    def named(self, **options):
        return Model(self.provider.name, base_url=self.base_url, **options)

    def chat(self, **options):
        """An app's own client, with its default retries."""
        return self.provider.client(self.base_url, self.provider.name.partition(":")[2], **options)

    def model(self, given, **options):
        return self.named(**options) if given == "name" else Model(self.chat(), **options)


def on_providers(*kinds):
    """Run a test that takes `provider` on each of these, or on all."""
    return pytest.mark.parametrize("provider", kinds or list(PROVIDERS), indirect=True)


both_givens = pytest.mark.parametrize("given", ["name", "object"])
