"""The programs that are measured, each set up as its own users would set it up."""

from dataclasses import replace
from pathlib import Path
from string import Template

import yaml

from bench import corpus, nginx, policies
from bench.case import Case, Subject
from bench.client import Call, send
from bench.corpus import DENIED
from bench.rig import (
    BENCH,
    HOST,
    LOAD_CORE,
    BenchError,
    MissingPeerError,
    Rig,
    Server,
    eventually,
    free_port,
    program,
)
from bench.upstream import API_KEY, Upstream

PEERS = BENCH / ".peers"
NODE_MODULES = PEERS / "firecrawl-mcp/node_modules"
# Each of these is otherwise downloaded when LiteLLM starts.
_LITELLM_DOWNLOADS = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


def _installed(peer: str, file: Path) -> Path:
    if not file.exists():
        raise MissingPeerError(f"{peer} is not installed; `bench/install-peers {peer}` adds it")
    return file


def _redis(rig: Rig) -> str:
    port = free_port()
    command = [program("redis-server"), "--bind", HOST, "--port", str(port), "--save", ""]
    rig.start(command, rig.folder(), port, LOAD_CORE)
    return f"redis://{HOST}:{port}"


def write_policy(rig: Rig, upstream: Upstream, case: Case) -> Path:
    folder = rig.folder()
    texts = {name: make() for name, make in case.files.items()}
    if case.shadow is not None:
        texts["next.yaml"] = policies.render(case.policy | case.shadow)
    named = {"shadow": None if case.shadow is None else "next.yaml"}
    for name, text in (texts | {"policy.yaml": policies.render(case.policy | named)}).items():
        filled = Template(text).substitute(
            ORIGIN=upstream.origin,
            TLS_ORIGIN=upstream.tls_origin,
            CA_FILE=upstream.ca_file,
            KIND=case.upstream_path,
            REDIS=_redis(rig) if "$REDIS" in text else "",
        )
        (folder / name).write_text(filled)
    return folder / "policy.yaml"


def proxy(rig: Rig, upstream: Upstream, case: Case) -> Server:
    policy, port = write_policy(rig, upstream, case), free_port()
    listeners = ["--listen", f"{HOST}:{port}", "--admin", f"{HOST}:{free_port()}"]
    command = [*case.install.command, "serve", policy, *listeners]
    server = rig.start(command, policy.parent, port, env=case.install.env)
    if not eventually(lambda: send(port, Call("/readyz")).status == 200, 30):
        raise BenchError("never became ready")
    return server


def nginx_with_lua(rig: Rig, upstream: Upstream, case: Case) -> Server:
    operation = corpus.operation(case.kind)
    settings = {
        "upstream_port": upstream.port,
        "operation": operation,
        "path": f"/{case.upstream_path}/v2/{operation}",
        "api_key": API_KEY,
        "keys": policies.keys(1),
        "rate": policies.RATE,
        "max_limit": policies.MAX_LIMIT,
        "max_links": corpus.LINKS,
        "denied": DENIED,
    }
    return nginx.start(rig, "screen", rig.folder(), settings)


def nginx_relay(rig: Rig, upstream: Upstream, case: Case) -> Server:
    settings = {"upstream_port": upstream.port, "kind": case.upstream_path}
    return nginx.start(rig, "relay", rig.folder(), settings)


def firecrawl_mcp(rig: Rig, upstream: Upstream, case: Case) -> Server:
    script = _installed("firecrawl-mcp", NODE_MODULES / "firecrawl-mcp/dist/index.js")
    port = free_port()
    env = {
        "FIRECRAWL_API_URL": f"{upstream.origin}/{case.upstream_path}",
        "FIRECRAWL_API_KEY": API_KEY,
        "FIRECRAWL_OAUTH_ISSUER": upstream.origin,
        "HTTP_STREAMABLE_SERVER": "true",
        "HOST": HOST,
        "PORT": str(port),
        "NODE_ENV": "production",
    }
    return rig.start([program("node"), script], rig.folder(), port, env=env)


def litellm(rig: Rig, upstream: Upstream, case: Case) -> Server:
    command = _installed("litellm", PEERS / "litellm/bin/litellm")
    folder, port = rig.folder(), free_port()
    base = f"{upstream.origin}/{case.upstream_path}/v2"
    tool = {"search_provider": "firecrawl", "api_key": API_KEY, "api_base": base}
    config = {
        "search_tools": [{"search_tool_name": "firecrawl", "litellm_params": tool}],
        "general_settings": {"master_key": case.keys[0], "disable_spend_logs": True},
        "litellm_settings": {"telemetry": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    env = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_DOWNLOADS}
    env |= {"FIRECRAWL_API_BASE": base, "LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    flags = ["--config", "config.yaml", "--host", HOST, "--port", str(port)]
    return rig.start([command, *flags], folder, port, env=env)


PROXY = Subject("firescreen", proxy, screens=True)
LUA = Subject("nginx with Lua", nginx_with_lua, screens=True)
RELAY = Subject("nginx, no policy", nginx_relay)
# Over stateless HTTP it sleeps for a second in each call, waiting for a handshake that never comes.
# So the usual load leaves it nearly idle, and a call costs it less in a crowd. Both are measured.
FIRECRAWL_MCP = Subject("firecrawl-mcp", firecrawl_mcp, warm_up=10)
FIRECRAWL_MCP_CROWDED = replace(
    FIRECRAWL_MCP, name="firecrawl-mcp, 512 connections", connections=512
)
LITELLM = Subject("LiteLLM", litellm, warm_up=5)
