"""Name a provider by its address, and make a model's name fit to record. Neither needs the price list."""

import re
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from agenthood.formats.billing import ROUTED, Tier
from agenthood.records import MAX_NAME_BYTES

UNKNOWN = "unknown"
OLLAMA_PORT = 11434
# The price list's name for each provider, by the end of its host's name.
_HOSTS = {
    r"api\.openai\.com": "openai",
    r"api\.anthropic\.com|claude\.googleapis\.com": "anthropic",
    r"googleapis\.com": "google",
    r"bedrock[\w-]*\.[\w-]+\.(vpce\.)?(amazonaws\.com(\.cn)?|api\.aws)|s3[\w.-]*\.amazonaws\.com": "aws",
    r"(openai|cognitiveservices|ai)\.azure\.(com|us)|azure-api\.net": "azure",
    r"api\.cohere\.(ai|com)": "cohere",
    r"(api|codestral)\.mistral\.ai": "mistral",
    r"api\.x\.ai": "x-ai",
    r"api\.z\.ai": "zai",
    r"api\.moonshot\.(ai|cn)": "moonshotai",
    r"api\.minimaxi?\.(com|io)": "minimax",
    r"api\.together\.(xyz|ai)": "together",
    r"api\.githubcopilot\.com": "github-copilot",
    r"openrouter\.ai": "openrouter",
    r"open\.bigmodel\.cn": "zhipuai",
    r"inference\.baseten\.co": "baseten",
    r"ai\.cloud\.ovh\.net": "ovhcloud",
    r"modal\.(run|direct)": "modal",
    r"databricks\.com|azuredatabricks\.net": "databricks",
}
_API_HOSTS = """arcee.ai avian.io cerebras.ai cloudflare.com cursor.com deepseek.com doubleword.ai
    elevenlabs.io fireworks.ai groq.com meta.ai novita.ai
    perplexity.ai quicksilverpro.io typesafe.ai voyageai.com"""
# Addresses whose prices may differ from the list's. Bedrock's are listed for its regions in the US.
_REGIONAL = re.compile(
    r"^(\w\w)\.api\.openai\.com$|^([a-z]+)-[\w-]+-aiplatform\.googleapis\.com$|^aiplatform\.(\w+)\.rep\."
    r"|bedrock[\w-]*\.(us-gov|(?!us)\w\w)-\w+-\d\.|\.azure\.us$"
)
_LOOPBACK = r"localhost|127\.[\d.]+|::1|0\.0\.0\.0"
_PATH = re.compile(r"^[/~.]|^[A-Za-z]:/|\\|://|\.(gguf|bin|safetensors|llamafile)$")
# Other text with spaces is a sentence, such as a prompt that was passed as the model by mistake.
_PATH_WITH_SPACES = re.compile(
    r"(([/~.\\]|[A-Za-z]:)[^:\n]*)?([/\\][^\s/\\]+[/\\]?|(^|[/\\])[^:/\\\n]{1,80}\.(gguf|safetensors|llamafile))"
)
_CLOUD_PATH = re.compile(
    r"^arn:[\w-]+:[\w-]+:[\w-]*:\d*:((inference-profile|foundation-model)/)?|^projects/.*?/(?=(models|endpoints)/)"
)
_NAME = re.compile(r"[\w@][\w.:@/+=()\[\]-]*")
_SECRET = re.compile(r"^(sk-|gsk_|xai-|hf_|AIza)[\w-]{20}|^[^/]+@[\w-]+\.[a-z]{2,}$")


@lru_cache(maxsize=256)
def provider_of(url: str, only: str = "") -> str:
    """A known provider's name, else `only`, which is the one that serves the format, else the host's name."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if host.startswith("api.") and host[4:] in _API_HOSTS.split():
        return host.split(".")[1]
    if host == "router.huggingface.co" and (seller := parts.path.split("/")[1]) != "v1":
        return f"huggingface_{seller}"
    for ending, name in _HOSTS.items():
        if re.search(rf"(^|\.)({ending})$", host):
            return name
    if only or parts.port == OLLAMA_PORT:
        return only or "ollama"
    if re.fullmatch(_LOOPBACK, host):
        return "localhost"
    # With its port, a container that is called "openai" is not taken for OpenAI.
    return (
        host if "." in host else f"{host}:{parts.port or (443 if parts.scheme in ('https', 'wss') else 80)}"
    )


def is_model_host(url: str) -> bool:
    """Whether an address is that of a provider's API for models, and serves little else."""
    provider = provider_of(url)
    if provider in ("google", "aws"):
        return bool(re.search(r"//[\w.-]*(aiplatform|generativelanguage|bedrock)", url))
    is_mixed = provider in ("localhost", "azure", "cloudflare", "cursor", "databricks", "modal")
    return not is_mixed and not re.search("[.:]", provider)


def region_of(url: str) -> Tier:
    """The price modifier for an address that keeps the processing in one region."""
    found = _REGIONAL.search(urlsplit(url).hostname or "")
    return (("region", found[found.lastindex] if found.lastindex else "us-gov"),) if found else ()


def router_of(model: str) -> Tier:
    """The price modifier for an Azure deployment that chooses the model, and takes a fee for that."""
    return (ROUTED,) if "router" in model and re.search("model[-_]?router", model) else ()


@lru_cache(maxsize=1024)
def _model_name(name: str) -> str:
    name = _CLOUD_PATH.sub("", unquote(name.strip())).removeprefix("models/")
    if _PATH.search(name) and (len(name.split()) == 1 or _PATH_WITH_SPACES.fullmatch(name)):
        name = re.split(r"[/\\]", name.partition("?")[0].rstrip("/\\"))[-1].replace(" ", "_")
    fits = len(name.encode(errors="replace")) <= MAX_NAME_BYTES and _NAME.fullmatch(name)
    return name if fits and not _SECRET.search(name) else UNKNOWN


def model_name(name: str) -> str:
    """A model's name with no folder, account or project in it. Text that is no name becomes "unknown"."""
    return UNKNOWN if len(name) > 4096 else _model_name(name) if name else ""
