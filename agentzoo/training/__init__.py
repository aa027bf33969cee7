"""The one training loop, and the run folder that it keeps."""

from agentzoo.training.launching import resume, train
from agentzoo.training.run_folder import TrainResult

__all__ = ["TrainResult", "resume", "train"]
