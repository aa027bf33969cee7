import copy
import json
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agentzoo
from agentzoo.errors import AgentZooError, SettingsError
from agentzoo.registry.limits import parse_recipe
from agentzoo.zoo import read_manifest
from agentzoo.zoo.files import write_folder
from agentzoo.zoo.folder import agent_files, read_files

FOLDER = Path("agent")

AWKWARD = [0, -1, 2**24, 2**31, 2**63 - 1, 10**30, 1e308, -1e308, float("nan"), "", "\ud800", "\0", "../x", "json:X-v0"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.sampled_from(AWKWARD) | st.integers(-3, 70) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "id", "x"]), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def files(cartpole_run):
    return read_files(cartpole_run.agent)


def write(files, manifest):
    text = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    write_folder(FOLDER, files | {"config.json": text})


def changed(files, path, value):
    manifest = table = json.loads(files["config.json"])
    for step in path[:-1]:
        table = table[step]
    table[path[-1]] = copy.deepcopy(value)
    return manifest


def paths(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from paths(item, (*path, key))


def test_a_manifest_without_the_optional_fields_is_read(files):
    manifest = json.loads(files["config.json"])
    for table, key in ((manifest, "objective"), (manifest, "licence"), (manifest["results"][0], "value")):
        del table[key]
    del manifest["provenance"]["started_from"], manifest["provenance"]["earlier"]
    write(files, manifest)
    assert read_manifest(FOLDER).objective is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{"format_version": 2, "deep": ' + b"[" * 50 + b"]" * 50 + b"}", "format version 2; this release reads 1"),
        (b'{"format_version": 1, "deep": ' + b"[" * 16 + b"]" * 16 + b"}", "limit of 16 levels"),
        (b"[" * 900_000, "limit of 16 levels"),
        (b" " * 1_000_001, "at most 1,000,000 bytes"),
        (b'{"format_version": 1, "env": {"kwargs": {"g": 1e999}}}', "env.kwargs.g should be a finite number"),
        (b'{"format_version": 1, "name": ' + b"9" * 900_000 + b"}", "not valid JSON"),
        (b'{"format_version": 1, "name": "\\ud800"}', "not valid JSON"),
        (b"\xff\xfe{}", "not UTF-8"),
        (b"[]", "no format_version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_manifest_past_a_limit_is_refused_quickly(files, text, message):
    write(files, text)
    started = time.process_time()
    with pytest.raises(SettingsError, match=f"config.json.*{message}"):
        read_manifest(FOLDER)
    assert time.process_time() - started < 1


def discrete(*counts):
    return {"type": "discrete", "dtype": "int64", "shape": [len(counts)], "counts": counts, "starts": [0] * len(counts)}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("policy", "network", "hidden"), [16_384] * 64, "does not fit"),
        (("policy", "network", "hidden"), [10**12], "hidden"),
        (("policy", "head"), {"name": "quantiles", "quantiles": 4096}, "does not fit"),
        (("spaces", "observation"), [discrete(2**24)] * 1024, "does not fit"),
        (("spaces", "observation", 0, "shape"), [2**40, 2**40], "at most 16,777,216 features"),
        (("spaces", "action"), discrete(*[100] * 20_000), "at most 16,777,216 actions"),
        (("protocol", "max_steps"), 10**12, "max_steps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_manifest_cannot_cause_a_huge_allocation(files, path, value, message):
    write(files, changed(files, path, value))
    before = psutil.Process().memory_info().vms
    with pytest.raises(AgentZooError, match=message) as refusal:  # its traceback keeps alive whatever was built
        agentzoo.load(FOLDER)
    assert psutil.Process().memory_info().vms - before < 200e6, refusal


@pytest.mark.parametrize("name", ["README.md", "recipe.toml", "curve.svg"])
def test_the_other_text_files_have_a_limit_too(files, name):
    write_folder(FOLDER, files | {name: b" " * 1_000_001})
    with pytest.raises(SettingsError, match=f"{name} should be a text file of at most"):
        agentzoo.pull(FOLDER)


def use(folder):
    """All that a stranger's folder goes through. Only an `AgentZooError` may stop it."""
    with suppress(AgentZooError):
        manifest = read_manifest(folder)
        agent_files(manifest, {})
        agentzoo.evaluate(folder, episodes=1)


@settings(max_examples=250)
@given(data=st.data())
def test_a_manifest_with_any_value_replaced_plays_or_is_refused(files, data):
    path = data.draw(st.sampled_from(list(paths(json.loads(files["config.json"])))))
    write(files, changed(files, path, data.draw(VALUES)))
    use(FOLDER)


def spliced(original):
    start = st.integers(0, len(original))
    filling = st.binary(max_size=4) | st.text('[]{}",:.=-e019\n', max_size=4).map(str.encode)
    return st.builds(lambda at, cut, new: original[:at] + new + original[at + cut :], start, st.integers(0, 9), filling)


@given(data=st.data())
def test_a_manifest_with_damaged_bytes_plays_or_is_refused(files, data):
    write(files, data.draw(spliced(files["config.json"])))
    use(FOLDER)


@given(data=st.data())
def test_a_damaged_recipe_makes_a_card_or_is_refused(files, cartpole_run, data):
    recipe = data.draw(spliced(files["recipe.toml"])).decode(errors="replace")
    with suppress(SettingsError):
        assert b"## Use it" in agent_files(read_manifest(cartpole_run.agent), {}, recipe)["README.md"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 40_000 + "a = 1", "limit of 100 dots"),
        ("a." * 20 + "a = 1", "limit of 16 levels"),
        ("a = " + "[" * 50_000, "limit of 16 levels"),
        ("# comment\n" * 10_001, "limit of 100,000 characters"),
        ("\n".join(f"k{line}{'.a' * 100} = 1" for line in range(50)), "limit of 16 levels"),
    ],
    ids=["one long key", "deep key", "deep array", "long file", "many long keys"],
)
def test_a_recipe_past_a_limit_is_refused_in_little_memory(text, message):
    tracemalloc.start()
    try:
        with pytest.raises(SettingsError, match=message):
            parse_recipe(text, "recipe.toml")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
