PYTHON ?= python3

.PHONY: demo test lint test-cuda bench league clean

demo: .venv/run.installed
	mkdir -p out
	.venv/bin/fastwalk run ring -T 2e5 -n 128 -o out/demo.h5 --overwrite
	.venv/bin/fastwalk run adversarial-ring -T 3e6 -n 128 -o out/demo.h5
	.venv/bin/fastwalk plot out/demo.h5 -o out/figure1.png
	@echo "The paper's Figure 1 is in out/figure1.png, and its data in out/demo.h5."

test: .venv/dev.installed
	.venv/bin/pytest -n auto --maxprocesses 4 -m "not install"

lint: .venv/dev.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports .ci/imports.toml

test-cuda: .venv-cuda/installed
	NUMBA_ENABLE_CUDASIM=1 .venv-cuda/bin/pytest -n 2 tests/cuda
	.venv-cuda/bin/pytest -n 2 tests/cuda

# SMPyBandits is optional, so a failure to install it is ignored.
bench: .venv/bench.installed .venv/dev.installed
	-$(MAKE) .venv-peers/installed
	.venv/bin/python -m benchmarks $(ARGS)

league: .venv/run.installed
	.venv/bin/python -m benchmarks.league

clean:
	rm -rf .venv .venv-cuda .venv-peers out

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/%.installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[$*]"
	touch $@

.venv-cuda/installed: pyproject.toml
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install --quiet --editable ".[cuda]" pytest pytest-xdist
	touch $@

.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --only-binary numpy,scipy \
		"numpy==1.26.*" "scipy==1.13.*" SMPyBandits==0.9.7
	touch $@
