"""A panel beside the game that shows what the agent makes of each state."""

import math
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

from agentzoo.evaluation import screens
from agentzoo.evaluation.action_names import action_names
from agentzoo.evaluation.readings import Bar, Reader
from agentzoo.policies import Outputs, Policy

WIDTH, MARGIN = 320, 16
NAME_WIDTH, NUMBER_WIDTH = 92, 60
LEFT, RIGHT = MARGIN, WIDTH - MARGIN
TRACE_STEPS = 200
BACKGROUND, TRACK, TEXT, FAINT = (20, 24, 31), (38, 45, 57), (233, 237, 243), (150, 160, 176)
CHOSEN, OTHER, TRACE = (255, 176, 59), (96, 116, 148), (94, 200, 255)


def _number(value: float) -> str:
    """Four digits, so that the text keeps its width."""
    if not math.isfinite(value):
        return "-"
    return f"{value:.{max(0, 4 - len(str(int(abs(value)))))}f}" if abs(value) < 1e6 else f"{value:.0e}"


class Overlay(gym.Wrapper):
    """Tell it each decision with `note`, and `beside` adds the panel to a frame of that state."""

    def __init__(self, env: gym.Env, policy: Policy) -> None:
        super().__init__(env)
        self._pygame = screens.import_pygame()
        self._pygame.font.init()
        self._font = self._pygame.font.Font(None, 20)
        self._small_font = self._pygame.font.Font(None, 17)
        self._reader = Reader(policy, action_names(env, policy.spaces.action_size))
        self._values: deque[float] = deque(maxlen=TRACE_STEPS)
        self._bars: list[Bar] = []
        self._title, self._steps, self._return = "", 0, 0.0

    def reset(self, **options: Any) -> Any:
        self._values.clear()
        self._steps, self._return = 0, 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        step = self.env.step(action)
        self._steps += 1
        self._return += np.asarray(step[1]).item()
        self._bars = [bar._replace(number=math.nan, end=bar.start, chosen=False) for bar in self._bars]
        return step

    def note(self, outputs: Outputs, values: list[float]) -> None:
        self._title, self._bars = self._reader.read(outputs)
        self._values.extend(filter(math.isfinite, values[:1]))

    def beside(self, frame: np.ndarray) -> np.ndarray:
        height, width = (side * screens.zoom(frame) for side in frame.shape[:2])
        picture = np.empty((height, width + WIDTH, 3), np.uint8)
        canvas, game = self._surface_on(picture), self._surface_on(np.ascontiguousarray(frame))
        self._pygame.transform.scale(game, (width, height), canvas.subsurface((0, 0, width, height)))
        self._panel = canvas.subsurface((width, 0, WIDTH, height))
        self._panel.fill(BACKGROUND)
        self._write(f"Step {self._steps:,}", midleft=(LEFT, 22))
        self._write(f"Return {round(self._return, 1):,.10g}", midright=(RIGHT, 22))
        top = self._draw_bars(top=52, room=height - 170)
        self._draw_trace(top + 22, height - MARGIN)
        return picture

    def _surface_on(self, pixels: np.ndarray) -> Any:
        return self._pygame.image.frombuffer(pixels, pixels.shape[1::-1], "RGB")

    def _write(
        self, text: str, colour: tuple[int, ...] = TEXT, small: bool = False, **place: tuple[float, float]
    ) -> None:
        picture = (self._small_font if small else self._font).render(text, True, colour)
        self._panel.blit(picture, picture.get_rect(**place))

    def _draw_bars(self, top: int, room: int) -> int:
        """Returns how far down they reach."""
        self._write(self._title, FAINT, midleft=(LEFT, top))
        pitch = min(26, room // max(len(self._bars), 1))
        left, width, height = LEFT + NAME_WIDTH, RIGHT - LEFT - NAME_WIDTH - NUMBER_WIDTH, pitch * 2 // 3
        for row, bar in enumerate(self._bars):
            y, colour = top + 14 + row * pitch, TEXT if bar.chosen else FAINT
            middle = y + height // 2
            self._write(bar.name[:14], colour, pitch < 20, midleft=(LEFT, middle))
            self._write(_number(bar.number), colour, pitch < 20, midright=(RIGHT, middle))
            self._panel.fill(TRACK, (left, y, width, height))
            start, end = sorted(round(width * share) for share in np.nan_to_num([bar.start, bar.end]))
            self._panel.fill(CHOSEN if bar.chosen else OTHER, (left + start, y, end - start, height))
        return top + 8 + len(self._bars) * pitch

    def _draw_trace(self, top: int, bottom: int) -> None:
        if not self._values:
            self._write("No value estimate", FAINT, midleft=(LEFT, top))
            return
        self._write("Value estimate", FAINT, midleft=(LEFT, top))
        self._write(_number(self._values[-1]), TRACE, midright=(RIGHT, top))
        box = self._panel.fill(TRACK, (LEFT + 46, top + 14, RIGHT - LEFT - 46, bottom - top - 14)).inflate(-10, -12)
        values = np.array(self._values)
        # Some headroom, so that a steady value looks steady.
        margin = max(0.02 * np.abs(values).max() - np.ptp(values), 1e-6) / 2
        low, high = values.min() - margin, values.max() + margin
        self._write(_number(high), FAINT, small=True, midleft=(LEFT, box.top))
        self._write(_number(low), FAINT, small=True, midleft=(LEFT, box.bottom))
        xs = box.left + box.width * np.arange(len(values)) / max(len(values) - 1, 20)
        points = np.stack([xs, box.bottom - box.height * (values - low) / (high - low)], axis=1).tolist()
        self._pygame.draw.lines(self._panel, TRACE, False, [points[0], *points], 2)
        self._pygame.draw.circle(self._panel, TRACE, points[-1], 4)
