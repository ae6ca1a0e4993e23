PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
KERNELS := inference/foretype_inference/kernels/native/c
INSTALLED := $(VENV)/.installed
VSCODE := editors/vscode
NODE_MODULES := $(VSCODE)/node_modules/.package-lock.json

export PATH := $(abspath $(BIN)):$(abspath .tools/bin):$(PATH)

.PHONY: demo quick test lint tools wheel

demo: $(INSTALLED)
	$(BIN)/python -m foretype_lsp.evaluation.demo

# The everyday check. tests/conftest.py says which tests are left out.
quick: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --quick

# Many tests wait on other programs. A file stays in one process, so its fixtures are built once.
test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED) $(NODE_MODULES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cd $(VSCODE) && npm run lint
	for source in $(KERNELS)/*.c; do \
		$(CC) -O2 -Wall -Wextra -Werror -c $$source -o /dev/null || exit 1; \
	done

# A release wheel in dist/. It carries the built VS Code extension, so its users need no Node.js.
wheel: $(INSTALLED) $(NODE_MODULES)
	cd $(VSCODE) && npm run package
	FORETYPE_VSIX="$(CURDIR)/$(VSCODE)/foretype.vsix" $(BIN)/python -m build

# The outside programs that tests drive, and real code to fit. Without them, those tests skip.
tools: .tools/.installed .tools/sources/.unpacked

.tools/sources/.unpacked: vendor/sources.sh .tools/.installed
	bash $<
	touch $@

.tools/.installed: vendor/programs.txt vendor/jars.txt vendor/ollama.txt
	rm -rf .tools
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools" --override-channels -c conda-forge --file $<
	micromamba install --yes --quiet --prefix "$(CURDIR)/.tools" --override-channels -c conda-forge --no-deps --file vendor/jars.txt
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/ollama" --override-channels -c conda-forge --file vendor/ollama.txt
	ln -s ../ollama/bin/ollama .tools/bin/ollama
	touch $@

$(NODE_MODULES): $(VSCODE)/package-lock.json
	cd $(VSCODE) && npm ci

# The install compiles the kernels, so it is done again when they change.
$(INSTALLED): pyproject.toml setup.py vendor/constraints.txt $(wildcard $(KERNELS)/*.[ch])
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint vendor/constraints.txt --editable '.[dev]'
	touch $@
