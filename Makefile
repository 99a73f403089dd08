PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TOOLS := .tools/.installed
FORGE := cd contracts && ../.tools/bin/forge

.PHONY: install tools contracts demo docs lint slither wheel test bench bench-report constraints

install: $(INSTALLED)

tools: $(TOOLS)

contracts: $(TOOLS) | $(INSTALLED)
	$(BIN)/python -m fedseal.contracts.compile

demo: $(INSTALLED)
	$(BIN)/fedseal demo

docs: $(INSTALLED)
	$(BIN)/python docs/reference.py

wheel: $(INSTALLED) $(TOOLS)
	.ci/wheel

# forge lint gets its own cache: in a shared one it marks tests as built, and forge test then skips them.
lint: $(INSTALLED) $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache
	$(FORGE) fmt --check
	export FOUNDRY_OUT=../.tools/lint/out FOUNDRY_CACHE_PATH=../.tools/lint/cache && $(FORGE) lint --deny warnings
	$(BIN)/python -m fedseal.contracts.compile --check
	$(BIN)/python docs/reference.py --check

# Slither cleans and rebuilds, so it gets build folders of its own.
slither: $(TOOLS) .tools/slither/bin/slither
	cd contracts && PATH="$(CURDIR)/.tools/bin:$$PATH" \
		FOUNDRY_OUT=../.tools/slither/out FOUNDRY_CACHE_PATH=../.tools/slither/cache \
		../.tools/slither/bin/slither . --foundry-out-directory ../.tools/slither/out \
		--filter-paths lib/ --exclude-informational --exclude-low --fail-medium

test: $(INSTALLED) $(TOOLS)
	$(FORGE) test
	$(BIN)/pytest -n 2

# Compiles first, as pip has done for the peers. A part that fails still leaves the others' figures.
PARTS ?= fedseal flare flower encryption large_model many_sites network commands $(if $(MNIST),block_ccl)
bench: $(INSTALLED) $(TOOLS) .tools/flare/.installed .tools/flower/.installed
	$(BIN)/python -m compileall -q benchmarks explainer node secagg trainer contracts/*.py
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m benchmarks.rounds $(PARTS) $(if $(MNIST),--mnist "$(MNIST)"); \
		status=$$?; $(BIN)/python -m benchmarks.rounds.report && exit $$status

bench-report: $(INSTALLED)
	$(BIN)/python -m benchmarks.rounds.report

# Each peer has its own environment: FLARE pins an older TenSEAL.
.tools/%/.installed: benchmarks/peers/%.txt
	$(PYTHON) -m venv .tools/$*
	.tools/$*/bin/pip install --requirement $<
	touch $@

# Pins what is in .venv now. To move a pin, `.venv/bin/pip install --upgrade NAME` first.
constraints:
	$(BIN)/python .ci/constraints.py > constraints.tmp
	mv constraints.tmp constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Apart from .venv, so that its pins of web3 and the like don't bind the product's.
.tools/slither/bin/slither:
	$(PYTHON) -m venv .tools/slither
	.tools/slither/bin/pip install slither-analyzer==0.11.6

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
