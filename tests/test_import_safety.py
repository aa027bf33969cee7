"""A stranger's archive can run nothing and exhaust nothing, however it is made or damaged."""

import base64
import contextlib
import io
import json
import pickle
import re
import time
import tracemalloc
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hub_server import hub_fixture  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sb3_archives import build, rewrite, save, torch_bytes, unzip, zipped, zoo_run, zoo_yaml
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import agentzoo
from agentzoo.errors import AgentZooError
from agentzoo.zoo.files import write_folder
from agentzoo_plugins.importers.pickles import read_pickle, to_array
from agentzoo_plugins.importers.reading import parse_yaml
from agentzoo_plugins.importers.sb3 import StableBaselines3
from agentzoo_plugins.importers.state_dicts import read_state_dict

# `pickletools` warns of the backslashes in a damaged name. Outside tests that warning is hidden.
pytestmark = pytest.mark.filterwarnings("ignore:.*invalid (octal )?escape sequence:DeprecationWarning")

MARKER = Path("marker")
TOUCH = "__import__('pathlib').Path('marker').touch()"


class Trap:
    def __reduce__(self):
        return eval, (TOUCH,)


def test_the_trap_works_when_it_is_unpickled():
    pickle.loads(pickle.dumps(Trap()))
    assert MARKER.exists()


def trap_every_field(fields):
    fields["_last_obs"] = fields["_last_original_obs"] = {":serialized:": ""}
    for field in fields.values():
        if isinstance(field, dict) and ":serialized:" in field:
            field[":serialized:"] = base64.b64encode(pickle.dumps(Trap())).decode()


@pytest.mark.parametrize(
    ("place", "plays"),
    [
        ("fields", True),
        ("text", True),
        ("tags", True),
        ("weights", False),
        ("legacy weights", False),
        ("statistics", False),
        ("arguments", False),
        ("id", False),
        ("wrapper", False),
    ],
)
def test_no_command_springs_a_trap(cli, hub, monkeypatch, place, plays):
    Path("trap.py").write_text(TOUCH)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("run").mkdir()
    archive = save(build("DQN", "CartPole-v1"), "run/dqn-CartPole-v1.zip")
    rewrite(
        archive,
        data=trap_every_field,
        weights=torch_bytes({"q_net.q_net.0.weight": Trap()}, "legacy" in place) if "weights" in place else None,
    )
    name, content = {
        "text": ("config.yml", zoo_yaml(policy_kwargs=TOUCH, normalize=f"dict(norm_obs=False, x={TOUCH})").encode()),
        "tags": ("config.yml", yaml.dump({"callback": Trap()}).encode() + b"x: !!python/module:trap ''"),
        "statistics": ("vecnormalize.pkl", pickle.dumps(Trap())),
        "arguments": ("env_kwargs.yml", b"xml_file: marker"),
        "id": ("args.yml", zoo_yaml(env="trap:CartPole-v1").encode()),
        "wrapper": ("config.yml", zoo_yaml(env_wrapper="trap.Wrapper").encode()),
    }.get(place, ("config.yml", b""))
    Path("run", name).write_bytes(content)
    hub.put("mallory/agent", {path.name: path.read_bytes() for path in Path("run").iterdir()})
    for command in (
        ["import", "run", "--out", "local"],
        ["import", "mallory/agent", "--out", "remote"],
        ["pull", "mallory/agent"],
        ["info", "mallory/agent"],
        ["evaluate", "mallory/agent", "--episodes", 1],
    ):
        result = cli.run(*command)
        assert (result.exit_code == 0) == plays, result.output
        assert not MARKER.exists()


@pytest.mark.parametrize(
    ("module", "consent"), [("named_envs", ["--env", "named_envs:CartPole-v1"]), ("trusted", ["--trust", "trusted"])]
)
def test_a_module_is_imported_only_with_consent_which_is_remembered(cli, monkeypatch, module, consent):
    Path(f"{module}.py").write_text(TOUCH)
    monkeypatch.syspath_prepend(Path.cwd())
    folder = zoo_run(build("DQN", "CartPole-v1"), "CartPole-v1")
    (folder / "args.yml").write_text(zoo_yaml(env=f"{module}:CartPole-v1"))
    assert f"--trust {module}" in cli.refuses("import", folder.parent, "--out", "agent")
    assert not MARKER.exists()
    cli("import", folder.parent, "--out", "agent", *consent)
    assert MARKER.exists()
    assert cli.json("evaluate", "agent", "--episodes", 1)["env"] == f"{module}:CartPole-v1"


def test_naming_the_environment_is_no_consent_to_the_sources_arguments(cli):
    folder = zoo_run(build("DQN", "CartPole-v1"), "CartPole-v1", env_kwargs={"xml_file": "secret.xml"})
    assert "xml_file" in cli.refuses("import", folder.parent, "--env", "CartPole-v1", "--out", "agent")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Every layer of a small agent with statistics, from its files down to the pickle of its weights."""
    folder, env = tmp_path_factory.mktemp("sound"), VecNormalize(make_vec_env("Pendulum-v1", seed=0))
    model = build("A2C", env, policy_kwargs={"net_arch": [4]})
    env.save(folder / "vecnormalize.pkl")
    archive = unzip(save(model, folder / "agent.zip").read_bytes())
    # So that every run damages the same bytes, memory addresses go: `data` prints some, and they name old storages.
    parameters = list(model.policy.parameters())
    torch.nn.utils.vector_to_parameters(torch.nn.utils.parameters_to_vector(parameters).detach(), parameters)
    legacy = re.sub(rb"\d{8,}", lambda key: b"0" * len(key[0]), torch_bytes(model.policy.state_dict(), legacy=True))
    fields = json.loads(archive["data"])
    kept = {key: fields[key] for key in ("policy_class", "policy_kwargs", "observation_space", "action_space")}
    kept = {key: {k: v for k, v in field.items() if " at 0x" not in str(v)} for key, field in kept.items()}
    return {
        "data": json.dumps({key: field | {":serialized:": ""} for key, field in kept.items()}).encode(),
        "policy.pth": archive["policy.pth"],
        "legacy.pth": legacy,
        "data.pkl": unzip(archive["policy.pth"])["archive/data.pkl"],
        "vecnormalize.pkl": (folder / "vecnormalize.pkl").read_bytes(),
        "config.yml": zoo_yaml(normalize=True, env_wrapper=[], env_kwargs={"g": 9.8}).encode(),
        "args.yml": zoo_yaml(env="Pendulum-v1", seed=0).encode(),
        "README.md": b"---\nmodel-index:\n- results:\n  - dataset: {name: Pendulum-v1}\n---\n",
    }


PARTS = ["agent.zip", "data", "policy.pth", "legacy.pth", "data.pkl", "vecnormalize.pkl", "config.yml", "args.yml"]


def assemble(parts, name, change):
    """A source folder in which `change` has been applied to one part."""

    def part(wanted, content):
        return change(content) if wanted == name else content

    weights = unzip(parts["policy.pth"]) | {"archive/data.pkl": part("data.pkl", parts["data.pkl"])}
    weights = change(parts[name]) if name == "legacy.pth" else part("policy.pth", zipped(weights))
    archive = zipped({"data": part("data", parts["data"]), "policy.pth": weights}, zipfile.ZIP_DEFLATED)
    files = {file: parts[file] for file in ("vecnormalize.pkl", "config.yml", "args.yml", "README.md")}
    Path("source").mkdir(exist_ok=True)
    for file, content in (files | {"agent.zip": archive}).items():
        Path("source", file).write_bytes(part(file, content))
    return Path("source")


def convert(source):
    return StableBaselines3().convert(source, env=None, origin="", licence="")


def assert_refused_or_playable(source):
    with contextlib.suppress(AgentZooError):
        write_folder(Path("agent"), convert(source))
        assert agentzoo.load("agent").act(np.zeros(3)).shape == (1,)


@pytest.mark.parametrize("name", PARTS)
def test_the_undamaged_parts_make_an_agent(parts, name):
    assert agentzoo.load(agentzoo.import_agent(assemble(parts, name, bytes), "agent")).act(np.zeros(3)).shape == (1,)


@pytest.mark.parametrize("name", [*PARTS, "README.md"])
@given(random=st.randoms(use_true_random=True))
def test_damaged_bytes_are_refused_or_harmless(parts, name, random):
    def damage(content):
        content = bytearray(content)
        for _ in range(random.randint(1, 3)):
            start, length = random.randrange(len(content)), random.choice([1, 1, 1, 4, 40])
            elsewhere = content[random.randrange(len(content)) :][:length]
            content[start : start + length] = random.choice(
                [random.randbytes(length), elsewhere, b"\xff" * length, b""]
            )
        return bytes(content[: random.randrange(len(content))] if random.random() < 0.1 else content)

    assert_refused_or_playable(assemble(parts, name, damage))


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=8), inner), max_leaves=8
)


@settings(max_examples=150)
@given(choices=st.data(), value=VALUES)
def test_any_value_in_any_field_is_refused_or_harmless(parts, choices, value):
    def in_data(content):
        fields = json.loads(content)
        table = choices.draw(st.sampled_from([fields, *fields.values()]))
        extra = ["n", "nvec", "activation_fn", "squash_output", "use_sde", "num_timesteps", "_last_obs"]
        table[choices.draw(st.sampled_from([*table, *extra]))] = value
        return json.dumps(fields).encode()

    def in_settings(content):
        keys = ["env", "env_kwargs", "env_wrapper", "vec_env_wrapper", "frame_stack", "normalize"]
        return yaml.safe_dump(parse_yaml(content) | {choices.draw(st.sampled_from(keys)): value}).encode()

    name = choices.draw(st.sampled_from(["data", "data", "config.yml", "args.yml"]))
    assert_refused_or_playable(assemble(parts, name, in_data if name == "data" else in_settings))


@given(value=VALUES, protocol=st.integers(2, 5))
def test_plain_data_is_read_as_pickle_and_yaml_read_it(value, protocol):
    assert read_pickle(io.BytesIO(pickle.dumps(value, protocol))) == value
    assert parse_yaml(zoo_yaml(key=value).encode()) == {"key": value}


@given(
    array=arrays.arrays(arrays.floating_dtypes(sizes=(16, 32, 64)), arrays.array_shapes()),
    protocol=st.integers(3, 5),
    transposed=st.booleans(),
)
def test_arrays_are_read_as_numpy_reads_them(array, protocol, transposed):
    array = array.T if transposed else array
    np.testing.assert_array_equal(to_array(read_pickle(io.BytesIO(pickle.dumps(array, protocol)))), array)


@given(
    rows=st.slices(6).filter(lambda rows: (rows.step or 1) > 0 and range(6)[rows]),
    order=st.permutations(range(3)),
    dtype=st.sampled_from([torch.float16, torch.float32, torch.float64]),
    legacy=st.booleans(),
)
def test_views_of_a_storage_are_read_as_torch_reads_them(rows, order, dtype, legacy):
    whole = torch.arange(120, dtype=dtype).view(6, 5, 4)
    state = OrderedDict(view=whole[rows].permute(order), whole=whole, other=torch.tensor(3))
    read = read_state_dict(torch_bytes(state, legacy))
    assert {name: array.tolist() for name, array in read.items()} == {name: t.tolist() for name, t in state.items()}


def test_weights_saved_on_a_gpu_are_read():
    files = unzip(torch_bytes({"weight": torch.ones(2)}))
    on_gpu = files["archive/data.pkl"].replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")
    assert b"cuda" in on_gpu
    assert read_state_dict(zipped(files | {"archive/data.pkl": on_gpu}))["weight"].tolist() == [1, 1]


def claiming(content, size):
    """A zip whose last entry states another unpacked size."""
    at = content.rindex(b"PK\x01\x02") + 24
    return content[:at] + size.to_bytes(4, "little") + content[at + 4 :]


def bomb(_):
    return claiming(zipped({"policy.pth": b"", "data": bytes(60_000_000)}, zipfile.ZIP_DEFLATED), 10)


def short_storage(_):
    files = unzip(torch_bytes({"weight": torch.ones(100)}))
    return zipped(files | {"archive/data/0": bytes(8)})


LAUGHS = b"a0: &a0 {x: 1}\n" + b"".join(b"a%d: &a%d {<<: [*a%d, *a%d]}\n" % (n + 1, n + 1, n, n) for n in range(60))
DOUBLED_TUPLE = b"\x80\x02)q\x00" + b"h\x00\x86q\x00" * 200  # 2**200 items, to hash or to print


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("agent.zip", lambda content: claiming(content, 2**31), "256,000,000 bytes when unpacked"),
        ("agent.zip", bomb, "Bad CRC"),
        ("agent.zip", lambda content: zipped(unzip(content), zipfile.ZIP_BZIP2), "neither stored nor deflated"),
        ("agent.zip", lambda _: zipped(dict.fromkeys(map(str, range(10_001)), b"")), "10,000 entries"),
        ("data", lambda _: bytes(16_000_001), "16,000,000 bytes for data"),
        ("data", lambda _: b"[" * 100_000, "recursion limit"),
        ("policy.pth", lambda _: torch_bytes({"weight": torch.ones(1).expand(10**6, 10**6)}), "64,000,000 weights"),
        ("policy.pth", short_storage, "outside its storage"),
        ("data.pkl", lambda _: b"\x80\x02)" + b"\x85" * 1_000_000 + b".", "50,000 pickle opcodes"),
        ("data.pkl", lambda _: b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "1099511627776 bytes"),
        ("data.pkl", lambda _: b"\x80\x02Nr\xff\xff\xff\xff.", "table is missing"),
        ("data.pkl", lambda _: b"\x80\x04\x8c\x01a\x94" + b"h\x00\x93q\x00" * 200 + b".", "table is missing"),
        ("vecnormalize.pkl", lambda _: DOUBLED_TUPLE + b"}h\x00Ns.", "does not hold the statistics"),
        ("vecnormalize.pkl", lambda _: bytes(16_000_001), "16,000,000 bytes"),
        ("config.yml", lambda _: LAUGHS, "10,000 values"),
        ("config.yml", lambda _: b"&a [*a]", "32 levels"),
        ("config.yml", lambda _: b"- " * 30_000, "32 levels"),
        ("config.yml", lambda _: b"#" * 64_001, "64,000 bytes"),
    ],
)
def test_input_past_a_limit_is_refused_quickly_and_in_little_memory(parts, name, change, message):
    source, start = assemble(parts, name, change), time.process_time()
    tracemalloc.start()
    try:
        with pytest.raises(AgentZooError, match=message):
            convert(source)
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()
    assert time.process_time() - start < 5
