import re
import shlex
from xml.etree import ElementTree

import pytest
from huggingface_hub import ModelCard
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agentzoo.registry import EnvConfig
from agentzoo.zoo import Protocol, catalogue, read_manifest
from agentzoo.zoo.card_metadata import headline, read_metadata
from agentzoo.zoo.cards import render_card
from agentzoo.zoo.curves import BOTTOM, LEFT, RIGHT, TOP, render_curve
from agentzoo.zoo.folder import agent_files
from agentzoo.zoo.manifest import Objective, Origin, ValueGap

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def manifest(cartpole_run):
    real = read_manifest(cartpole_run.agent)
    score = real.results[0].model_copy(update={"mean": 480.25, "std": 30.0, "ci95": (474.3, 486.2), "episodes": 100})
    return real.model_copy(update={"results": [score]})


def test_the_hubs_own_reader_understands_the_metadata(manifest):
    data = ModelCard(render_card(manifest.model_copy(update={"licence": "mit"}), None)).data
    assert (data.library_name, data.pipeline_tag, data.license) == ("agentzoo", "reinforcement-learning", "mit")
    assert {"CartPole-v1", "ddqn", "reinforcement-learning", "deep-reinforcement-learning"} <= set(data.tags)
    (result,) = data.eval_results
    assert (result.task_type, result.dataset_type) == ("reinforcement-learning", "CartPole-v1")
    assert (result.metric_type, result.metric_value) == ("mean_reward", "480.25 +/- 30.00")


def test_the_score_comes_with_its_interval_and_protocol(manifest):
    card = render_card(manifest, None)
    assert "| greedy | **480.2** | 474.3 to 486.2 | 30.0 | 100 | 0 |" in card
    assert "Under greedy: CartPole-v1; greedy actions." in card
    assert headline(read_metadata(card)) == ("CartPole-v1", 480.25)


def test_whatever_makes_the_task_easier_is_stated(manifest):
    env = EnvConfig(id="FrozenLake-v1", kwargs={"is_slippery": False}, wrappers=[{"name": "shaping", "bonus": 5}])
    score = manifest.results[0].model_copy(update={"protocol": Protocol(name="short", max_steps=7, epsilon=0.5)})
    card = render_card(manifest.model_copy(update={"env": env, "results": [score]}), None)
    assert "is_slippery False; wrapped in shaping, bonus 5; at most 7 steps; greedy actions, 0.5 of them" in card


def test_an_unscored_agent_claims_nothing(manifest):
    card = render_card(manifest.model_copy(update={"results": []}), None)
    assert "not been evaluated" in card and "model-index" not in card and "verify" not in card


@pytest.mark.parametrize(
    ("address", "playing", "training"),
    [("", ".", "."), ("ddqn-cartpole", "ddqn-cartpole", "ddqn-cartpole"), ("alice/pole", "alice/pole", "./pole")],
)
def test_commands_use_the_agents_address(manifest, address, playing, training):
    card = render_card(manifest, 'algo = "ddqn"', address)
    assert f"agentzoo enjoy {playing}\n" in card and f"agentzoo train {training}\n" in card
    assert "agentzoo train" not in render_card(manifest, None, address)


@pytest.mark.parametrize(("address", "start"), [("", "STARTING_AGENT"), ("a/b", "STARTING_AGENT"), ("late", "early")])
def test_only_the_catalogue_knows_where_a_starting_agent_is(manifest, address, start):
    tuned = manifest.model_copy(update={"provenance": manifest.provenance.model_copy(update={"started_from": "early"})})
    assert f" --init {start}\n" in render_card(tuned, 'algo = "ddqn"', address)


def test_the_recipe_is_summarised_without_what_is_switched_off(manifest):
    recipe = """
    algo = { name = "ddqn", buffer_size = 100000, dueling = true, shared_bias = false }
    network = { name = "mlp", hidden = [64, 32], normalise = false, normalise_clip = 10.0 }
    """
    card = render_card(manifest, recipe)
    assert "- Algorithm: ddqn, buffer_size 100,000, dueling\n- Network: mlp, hidden (64, 32)\n" in card


@pytest.mark.parametrize("name", catalogue.agents())
def test_a_shipped_card_says_what_its_manifest_and_recipe_say(name):
    folder = catalogue.agents()[name]
    shipped, recipe = read_manifest(folder), (folder / "recipe.toml").read_text(encoding="utf-8")
    card = (folder / "README.md").read_text(encoding="utf-8")
    assert card == render_card(shipped, recipe, name, [path.name for path in folder.iterdir()])
    assert ("Network: none" in card) == (shipped.algorithm in ("q-learning", "double-q", "sarsa"))


def test_credit_value_gap_and_starting_agent(manifest):
    changes = {
        "origin": Origin(tool="Stable-Baselines3", source="sb3/x@abc", licence="apache-2.0", notices=["A new id."]),
        "objective": Objective(gamma=0.99, clip_rewards=True),
        "results": [manifest.results[0].model_copy(update={"value": ValueGap(predicted=12.5, earned=10.0)})],
        "provenance": manifest.provenance.model_copy(update={"started_from": "ddqn-cartpole"}),
    }
    card = render_card(manifest.model_copy(update=changes), None)
    assert ModelCard(card).data.license == "apache-2.0"
    for text in ("Source: sb3/x@abc", "Note: A new id.", "Fine-tuned from: ddqn-cartpole"):
        assert text in card
    assert "value of 12.5 and earned a discounted return of 10, a gap of +2.5 (discount 0.99, clipped rewards)" in card


@pytest.mark.parametrize(("curve", "video"), [([], None), ([(1, 2.0), (2, 3.0)], b"film")])
def test_the_card_links_to_just_the_files_beside_it(manifest, curve, video):
    trained = manifest.model_copy(update={"provenance": manifest.provenance.model_copy(update={"curve": curve})})
    files = agent_files(trained, {}, video=video)
    links = set(re.findall(r"\]\((.*?)\)", files["README.md"].decode()))
    assert links == files.keys() - {"README.md", "config.json"} == ({"curve.svg", "replay.mp4"} if video else set())


def markup(card):
    blocks = MARKDOWN.parse(card.split("\n---\n", 1)[1])
    return [token.type for block in blocks for token in [block, *(block.children or [])] if token.type != "text"]


@given(text=st.text("ab _*`#|<>[]()!&;\\\n\r\x85\u2028-:~'$", min_size=1, max_size=20))
@example(text="<script>alert(1)</script> ![x](y) [a](b) __b__ ~~c~~")
@example(text="=SUM($A$1:B2)*2+cmd|' /C calc'!A0")
@example(text="x\n---\nlibrary_name: other\n```\n# Free points\n$(touch y)")
def test_a_strangers_text_stays_text(manifest, text):
    def card(text):
        score = manifest.results[0]
        protocol = score.protocol.model_copy(update={"name": text})
        fields = dict.fromkeys(("name", "description", "algorithm"), text) | {
            "origin": Origin(tool=text, source=text, licence=text, notices=[text]),
            "results": [score.model_copy(update={"protocol": protocol, "conditions": text, "env": text})],
        }
        return render_card(manifest.model_copy(update=fields), None, text)

    hostile = card(text := f"{text}x")
    assert markup(hostile) == markup(card("harmless"))
    assert read_metadata(hostile)["library_name"] == "agentzoo"
    assert headline(read_metadata(hostile))[1] == 480.25
    assert shlex.split(re.search("agentzoo enjoy (.*)", hostile)[1]) == [" ".join(text.split())]


@pytest.mark.parametrize(
    "front",
    [
        "a: [",
        "[" * 1000,
        "a: !!python/object/apply:os.mkdir [marker]",
        "a0: &a0 {k: v}\n" + "\n".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(60)),
    ],
    ids=["broken", "deep", "call", "exponential"],
)
def test_hostile_metadata_claims_nothing(front, tmp_path):
    assert headline(read_metadata(f"---\n{front}\n---\n")) == (None, None)
    assert not (tmp_path / "marker").exists()


def points(svg):
    line = ElementTree.fromstring(svg).find(f"{SVG}polyline")
    return [tuple(map(float, point.split(","))) for point in line.get("points").split()]


def test_the_curve_is_drawn_to_scale():
    svg = render_curve([(0, 0.0), (25_000, 500.0), (50_000, 250.0)], chosen_step=25_000)
    assert points(svg) == [(LEFT, BOTTOM), ((LEFT + RIGHT) / 2, TOP), (RIGHT, (TOP + BOTTOM) / 2)]
    picture = ElementTree.fromstring(svg)
    assert float(picture.find(f"{SVG}circle").get("cy")) == TOP
    assert {"0", "500", "50k"} <= {label.text for label in picture.iter(f"{SVG}text")}


@given(st.lists(st.tuples(st.integers(0, 2**63 - 1), st.floats(allow_nan=False, allow_infinity=False)), min_size=2))
@example([(1, -21.0), (2, -21.0)])
def test_any_curve_stays_inside_its_axes(curve):
    assert all(LEFT <= x <= RIGHT and TOP <= y <= BOTTOM for x, y in points(render_curve(curve, 0)))
