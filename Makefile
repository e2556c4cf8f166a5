PYTHON ?= python3
VENV ?= .venv
LLAMA_SERVER ?= llama-server
BIN := $(VENV)/bin

.PHONY: demo test lint bench install tools local-model real-hosts

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Outside programs for the tests and benchmarks. The MCP SDK's two major versions cannot share an environment.
tools: .tools/ready

.tools/ready: pyproject.toml
	npm install --silent --no-package-lock --prefix .tools statsd@0.9.0 ccusage@20.0.24 \
		@modelcontextprotocol/server-everything @modelcontextprotocol/server-filesystem
	$(PYTHON) -m venv .tools/mcp1
	.tools/mcp1/bin/python -m pip install --quiet 'mcp>=1.30,<2' --editable .
	$(PYTHON) -m venv .tools/mcp-git
	.tools/mcp-git/bin/python -m pip install --quiet mcp-server-git
	touch $@

demo: install
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev tools
	$(BIN)/python -m tests.benchmarks $(ARGS)

local-model: $(VENV)/.dev
	$(BIN)/python -m tests.sources.clients.local_model "$(LLAMA_SERVER)" "$(GGUF)"

real-hosts: $(VENV)/.dev
	npm install --silent --no-package-lock --prefix .tools/hosts \
		@anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai @github/copilot \
		@qwen-code/qwen-code @earendil-works/pi-coding-agent
	$(BIN)/python -m tests.real_hosts
