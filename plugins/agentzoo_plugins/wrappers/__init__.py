from agentzoo.registry import Spec, WrapperSpec, hookimpl

AGENTZOO_API = 1

WRAPPERS = [
    ("time-feature", "Append the share of the episode that is left", "TimeFeature"),
    ("hide-observation", "Drop components of a vector observation", "HideObservation"),
    ("flatten-observation", "Any observation as one vector", "FlattenObservation"),
    ("filter-observation", "Keep some keys of a Dict or Tuple", "FilterObservation"),
    ("frame-stack", "The latest observations, stacked", "FrameStack"),
    ("delay-observation", "Observations arrive some steps late", "DelayObservation"),
    ("grayscale-observation", "RGB images in grey", "GrayscaleObservation"),
    ("resize-observation", "Images at another size; needs OpenCV", "ResizeObservation"),
    ("rescale-observation", "Map a bounded Box onto other bounds", "RescaleObservation"),
    ("discretize-observation", "A bounded Box as one Discrete value", "DiscretizeObservation"),
    ("repeat-action", "Take each action several times, and sum the rewards", "RepeatAction"),
    ("sticky-action", "Sometimes repeat the previous action", "StickyAction"),
    ("discretize-action", "Continuous actions as a grid of discrete ones", "DiscretizeAction"),
    ("rescale-action", "Map bounded actions onto other bounds", "RescaleAction"),
    ("time-limit", "Truncate episodes after so many steps", "TimeLimit"),
]


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return [WrapperSpec(name, summary, f"{__name__}.listed:{target}") for name, summary, target in WRAPPERS]
