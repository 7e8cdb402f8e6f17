# The front door. CMake and Ninja do the building; each target first installs the packages that it lacks.
#
#   make                  build
#   make run              build, and run a flow simulation that writes build/vortex_street.png
#   make test             build and test; ONLY=unit,api,... picks kinds of tests (see docs/testing.md)
#   make install          build, copy to PREFIX (/usr/local) and register with the ICD loader; see docs/install.md
#   make uninstall
#   make deb, make wheel  Debian packages and a Python wheel, in build/packages
#   make lint             formatters, linters and type checks
#   make bench            kernel speed and overheads, beside the peers that bench/install-peers has installed
#   make test-generated   thousands of random kernels; SEEDS=FIRST:END picks them
#   make test-graphs      1,000 random command graphs on the CPU and two bridged devices
#   make test-gpu         the behaviour tests, generated kernels and random graphs on an NVIDIA card
#   make test-remote      the behaviour tests and random graphs through two servers
#   make test-ptx         the PTX of every test kernel through ptxas, where that is installed
#   make test-aarch64     cross-build the runtime, and run generated kernels and the benchmark's checks under qemu
#   make test-piglit      piglit's OpenCL tests
#   make test-apps        CLBlast, hashcat, ffmpeg, OpenCV and darktable; ONLY=hashcat,... picks some
#   make test-cluster     servers in network namespaces, and weft run under a real Slurm and sshd; needs root
#   make test-deb         lintian, and the packages in a fresh Debian 12 root; needs root
#   make test-wheel       the wheel and the git URL, each in a fresh virtual environment
#   make test-neighbours  Weft in one process with llvmpipe, numba and PoCL
#   make test-faults      every allocation, thread, spawn and file operation fails in turn; ONLY=cuda,... picks scenarios
#   make soak             eight threads build, launch and map for SOAK_SECONDS, and nothing may grow
#   make test-limits      sources past the compiler's default limits, each refused within 10 s and 2 GiB
#   make fuzz             each libFuzzer target for FUZZ_SECONDS; ONLY=frames,... picks some
#   make clean
#
# CMAKE_FLAGS goes to CMake. CC and CXX pick the compilers.

PYTHON := build/venv/bin/python
ON_WEFT := unset OCL_ICD_FILENAMES; OCL_ICD_VENDORS="$$PWD/build/icd/"
SEEDS := 0:5000
POCL := bridge:/etc/OpenCL/vendors/pocl.icd
FUZZ_SECONDS := 600
SOAK_SECONDS := 1200

.PHONY: all run install uninstall test lint bench test-generated test-graphs test-gpu test-remote test-ptx test-aarch64 test-piglit test-apps test-cluster test-limits fuzz clean configured python
.PHONY: shipped deb wheel test-deb test-wheel test-neighbours
.PHONY: test-faults soak
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all: configured
	@cmake --build build

shipped: configured
	@cmake --build build --target shipped

configured:
	@tools/configure $(CMAKE_FLAGS)

python:
	@tools/install-packages python

run: all
	@$(ON_WEFT) build/examples/vortex_street examples/vortex_street.cl build/vortex_street.png

install: shipped
	@tools/install add

uninstall:
	@tools/install remove

deb: shipped
	@tools/install-packages deb
	@packaging/make-deb

wheel: shipped python
	@rm -f build/packages/*.whl
	@$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir build/packages .
	@ls build/packages/*.whl

test: all python
	@tools/install-packages test $(if $(findstring piglit,$(ONLY))$(filter all,$(ONLY)),piglit)
	@$(PYTHON) tests/run.py $(ONLY)

lint: configured python
	@tools/install-packages lint
	@tools/lint

bench: all python
	@bench/run

test-generated: all python
	@$(ON_WEFT) PYTHONPATH=tests $(PYTHON) -m generated --seeds $(SEEDS) --rotate 4

test-graphs: all python
	@tools/install-packages test
	@$(ON_WEFT) WEFT_DEVICES=cpu,$(POCL),$(POCL) PYTHONPATH=tests $(PYTHON) -m graphs --seeds 1000

test-gpu: all python
	@tools/install-packages test
	@$(PYTHON) tests/run.py gpu

test-remote: all python
	@tools/install-packages test
	@$(PYTHON) tests/run.py remote

test-ptx: all python
	@tools/install-packages test
	@$(ON_WEFT) PYTHONPATH=tests $(PYTHON) -m ptx

test-aarch64: SEEDS := 0:300
test-aarch64: shipped python
	@tools/install-packages aarch64
	@PYTHONPATH=tests $(PYTHON) -m aarch64 --seeds $(SEEDS)

test-piglit: all python
	@tools/install-packages piglit
	@$(ON_WEFT) $(PYTHON) tests/outside/piglit.py

test-apps: all python
	@tools/install-packages apps
	@$(ON_WEFT) $(PYTHON) -m pytest -v tests/outside $(if $(ONLY),-k "$$(echo "$(ONLY)" | sed 's/,/ or /g')")

test-cluster: all python
	@tools/install-packages cluster
	@$(ON_WEFT) PYTHONPATH=tests/behaviour $(PYTHON) -m pytest -v tests/cluster

test-deb: deb python
	@tools/install-packages deb-test
	@$(PYTHON) -m pytest -v tests/packages/test_debian.py

test-wheel: wheel
	@tools/install-packages test git
	@$(PYTHON) -m pytest -v tests/packages/test_wheel.py

test-neighbours: shipped python
	@tools/install-packages test numba
	@$(PYTHON) -m pytest -v tests/neighbours

test-faults: all python
	@tools/install-packages test
	@FAULT_SCENARIOS="$(ONLY)" $(PYTHON) tests/run.py all-faults

soak: all
	@cmake --build build --target soak
	@$(ON_WEFT) tests/soak/run $(SOAK_SECONDS)

test-limits: all python
	@$(ON_WEFT) PYTHONPATH=tests/behaviour $(PYTHON) -m pytest -v tests/limits

fuzz: all
	@tools/install-packages test
	@tests/fuzz/run $(FUZZ_SECONDS) $$(echo "$(ONLY)" | tr , ' ')

clean:
	rm -rf build
