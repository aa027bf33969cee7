"""Choose the device, threads and precision for a run."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch

from agentzoo.environments import usable_cores
from agentzoo.errors import SettingsError
from agentzoo.learning import ReplayAlgorithm
from agentzoo.policies.threads import MAX_DEFAULT_LANES, MAX_DEFAULT_THREADS, default_threads, torch_threads
from agentzoo.training.planning import Plan
from agentzoo.training.run_folder import Hardware

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
MANY_COPIES = 8  # whose step is worth a core of its own


def describe(hardware: Hardware) -> str:
    gpu = f"{torch.cuda.get_device_name(hardware.device)}, " if hardware.device != "cpu" else ""
    return f"{gpu}{processor_name()}, {hardware.threads} thread{'s' * (hardware.threads > 1)}, {hardware.precision}"


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _is_present(device: str) -> bool:
    return device == "cpu" or (torch.cuda.is_available() and int(device[5:] or 0) < torch.cuda.device_count())


def _gains_from_bfloat16(device: str) -> bool:
    """A GPU gains little: its float32 convolutions already use tensor cores, and it mostly waits for the emulators."""
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def overlap_pays(plan: Plan, device: str) -> bool:
    """Whether to learn from one step while other threads play the next. Replay does not mind the delay."""
    return issubclass(plan.algorithm, ReplayAlgorithm) and (device != "cpu" or plan.recipe.env.copies >= MANY_COPIES)


def choose_hardware(device: str, plan: Plan, earlier: Hardware | None = None) -> Hardware:
    """A resumed run keeps its `earlier` choices as far as this machine allows."""
    device, recipe, spaces = str(device), plan.recipe, plan.spaces  # a `torch.device` will do
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise SettingsError(f"Unknown device {device!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if device == "auto":
        device = "cpu" if (earlier and earlier.device == "cpu") or not _is_present("cuda") else "cuda"
    if not _is_present(device):
        raise SettingsError(f"torch {torch.__version__} finds no {device} device here. Use: --device cpu")
    most = MAX_DEFAULT_THREADS if device == "cpu" else MAX_DEFAULT_LANES  # beside a GPU they only evaluate
    if device == "cpu" and plan.environment.steps_in_threads and overlap_pays(plan, device):
        most = min(most, max(usable_cores() - 1, 1))  # the emulators get a core
    threads = recipe.threads or (min(earlier.threads, usable_cores()) if earlier else default_threads(spaces, most))
    precision = recipe.precision
    if precision == "auto":
        # Casting costs small networks more than it saves.
        wanted = earlier.precision == "bfloat16" if earlier else spaces.images
        precision = "bfloat16" if wanted and _gains_from_bfloat16(device) else "float32"
    return Hardware(device=device, threads=threads, precision=precision)


def _keep_freed_memory() -> None:
    """Or glibc returns each update's large tensors to the system, and the next one pays for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((M_TRIM_THRESHOLD, 128 << 20), (M_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def torch_set_up(hardware: Hardware, seed: int) -> Iterator[None]:
    """Seed and tune torch for a run, and afterwards give the caller's program its own state back."""
    _keep_freed_memory()
    gpus = [] if hardware.device == "cpu" else range(torch.cuda.device_count())
    repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True) if gpus else nullcontext()
    with torch_threads(hardware.threads), torch.random.fork_rng(gpus), torch.enable_grad(), repeatable:
        torch.manual_seed(seed)
        # Adam's moments for dead units decay into denormal numbers, which are slow on many processors.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
