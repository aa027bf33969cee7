#!/usr/bin/env bash
# The CUDA tests, then CUDA against the CPU on the same work. It stops by itself within ten minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c "import torch; print(torch.cuda.get_device_name())"
timeout 330 python -m pytest -q tests/test_cuda.py
timeout 260 python benchmarks/compare.py devices
