PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TOOLS := .tools/.installed
FORGE := cd contracts && ../.tools/bin/forge

.PHONY: install tools contracts demo lint test constraints

install: $(INSTALLED)

tools: $(TOOLS)

contracts: $(TOOLS) | $(INSTALLED)
	$(BIN)/python -m fedseal.contracts.compile

demo: $(INSTALLED)
	$(BIN)/fedseal demo

lint: $(INSTALLED) $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(FORGE) fmt --check
	$(FORGE) lint --deny warnings src
	$(BIN)/python -m fedseal.contracts.compile --check

test: $(INSTALLED) $(TOOLS)
	$(FORGE) test
	$(BIN)/pytest -n 2

# Pins what is in .venv now. To move a pin, `.venv/bin/pip install --upgrade NAME` first.
constraints:
	$(BIN)/python .ci/constraints.py > constraints.tmp
	mv constraints.tmp constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

# Links Foundry's binaries themselves: its npm wrappers lose exit codes, so a failing test would pass.
# Copies OpenZeppelin, because forge can't resolve relative imports outside its root.
$(TOOLS): contracts/package.json contracts/package-lock.json contracts/solc.js
	mkdir -p .tools/bin
	cp contracts/package.json contracts/package-lock.json .tools/
	cd .tools && npm ci --ignore-scripts --no-audit --no-fund
	rm -rf contracts/lib && mkdir contracts/lib
	cp -R .tools/node_modules/@openzeppelin/contracts contracts/lib/openzeppelin
	install -m 755 contracts/solc.js .tools/bin/solc
	cd .tools/bin && chmod +x ../node_modules/@foundry-rs/*-*/bin/* \
		&& ln -sf ../node_modules/@foundry-rs/*-*/bin/* . \
		&& ln -sf ../node_modules/ganache/dist/node/cli.js ganache
	touch $@
