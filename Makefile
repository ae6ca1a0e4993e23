PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
KERNELS := inference/foretype_inference/kernels/native/c
INSTALLED := $(VENV)/.installed
UNFINISHED := $(VENV)/.unfinished
VSCODE := editors/vscode
NODE_MODULES := $(VSCODE)/node_modules/.package-lock.json

# The system's compiler links against this machine's glibc, and zig against any. This is torch's
# floor too. auditwheel gives the tag only if the library's symbols bear it out.
ifeq ($(shell uname -s),Linux)
GLIBC := 2.28
MACHINE := $(shell uname -m)
MANYLINUX := manylinux_$(subst .,_,$(GLIBC))_$(MACHINE)
WHEEL_CC := python -m ziglang cc -target $(MACHINE)-linux-gnu.$(GLIBC)
# Python's own flags may name this machine's processor and folders.
PORTABLE := CC="$(WHEEL_CC)" CFLAGS=-g0 LDSHARED="$(WHEEL_CC) -shared -s" LDFLAGS=
endif

export PATH := $(abspath $(BIN)):$(abspath .tools/bin):$(PATH)

.PHONY: demo quick soak test fuzz asan lint tools wheel

demo: $(INSTALLED)
	$(BIN)/python -m foretype_instruments.demo

# The everyday check. tests/conftest.py says which tests are left out.
quick: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --quick

# Many tests wait on other programs. A file stays in one process, so its fixtures are built once.
test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Seeded edits and faults through the real server and worker. `make test` runs a short one.
# The server's memory rises for about 200,000 requests, so a middling run can fail on growth.
REQUESTS ?= 1000000
SEED ?= 1
soak: $(INSTALLED)
	PYTHONPATH="tests$${PYTHONPATH:+:$$PYTHONPATH}" $(BIN)/python -m soak --requests $(REQUESTS) --seed $(SEED)

# SECONDS for each target, or for those in TARGETS. Inputs and faults are kept in build/fuzz.
SECONDS ?= 60
fuzz: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m fuzz --seconds $(SECONDS) $(TARGETS)

# The Python tests that reach the C kernels, on a copy built with AddressSanitizer. Linux and GCC.
asan: $(INSTALLED)
	$(BIN)/python tests/inference/kernels/under_asan.py -k "not torch" \
		tests/inference/kernels/test_native.py \
		$(patsubst %,tests/inference/model/test_%.py,cache window packed_file)

lint: $(INSTALLED) $(NODE_MODULES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cd $(VSCODE) && npm run lint
	for source in $(KERNELS)/*.c; do \
		$(CC) -O2 -Wall -Wextra -Werror -c $$source -o /dev/null || exit 1; \
	done

# A release wheel in dist/. It carries the kernels and the built VS Code extension, so its users
# need no compiler and no Node.js.
wheel: $(INSTALLED) $(NODE_MODULES)
	cd $(VSCODE) && npm run package
	rm -f dist/foretype-*
	FORETYPE_REQUIRE_KERNELS=1 FORETYPE_VSIX="$(CURDIR)/$(VSCODE)/foretype.vsix" $(PORTABLE) \
		$(BIN)/python -m build --no-isolation
ifdef MANYLINUX
	$(BIN)/auditwheel repair --plat $(MANYLINUX) --only-plat --wheel-dir dist dist/*-linux_*.whl
	rm dist/*-linux_*.whl
endif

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
# An environment that we began and never finished may lack pip or have the wrong Python, so it goes.
$(INSTALLED): pyproject.toml setup.py vendor/constraints.txt $(wildcard $(KERNELS)/*.[ch])
	if test -e $(UNFINISHED); then rm -rf $(VENV); fi
	test -e $(VENV) || { mkdir -p $(VENV) && touch $(UNFINISHED); }
	test -d $(BIN) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint vendor/constraints.txt --editable '.[dev]'
	rm -f $(UNFINISHED)
	touch $@
