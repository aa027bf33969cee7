"""Every built-in passes the checks, and each check fails on the fault that it is for."""

import pytest

from agentzoo.registry import registry
from agentzoo.testing import ConformanceError, assert_conforms, checks_for

pytest_plugins = ["installing"]

BUILT_INS = [(row.kind, row.name) for row in registry().listings if row.distribution == "agentzoo"]


@pytest.mark.parametrize(("kind", "name"), BUILT_INS)
def test_built_ins_conform(kind, name):
    assert_conforms(name, kind=kind)


UPDATE = "    def update(self"


def learning_from(change):
    """An edit that alters the transitions which the template's algorithm is given."""
    method = f"    def learn(self, t, step):\n        super().learn(t._replace({change}), step)\n\n"
    return {UPDATE: method + UPDATE}


def faults(name, titles, **settings):
    checks = [check for check in checks_for(name, settings=settings) if check.title.split(" (")[0] in titles]
    outcomes = [check.run() for check in checks]
    return {outcome.check.split(" (")[0]: outcome.detail for outcome in outcomes if outcome.status == "failed"}


@pytest.mark.parametrize(
    ("edits", "title", "message"),
    [
        ({"batch.reward + ": "-batch.reward + "}, "sign", "wrong sign"),
        (
            learning_from("terminated=t.terminated & False, truncated=t.terminated | t.truncated"),
            "termination",
            "ignores termination",
        ),
        (learning_from("terminated=t.terminated | t.truncated"), "time limit", "time-limit rule is wrong"),
        ({"batch.discount *": "0.99 * (batch.discount > 0) *"}, "discount", "too little"),
        ({"batch.discount *": "batch.discount**2 *"}, "discount", "too much"),
    ],
)
def test_known_answers_tell_one_wrong_target_from_another(site, edits, title, message):
    site.install_template("wrong", "algorithm", edits)
    found = faults("wrong", ("sign", "termination", "time limit", "discount"), steps=8000)
    assert list(found) == [title]
    assert message in found[title]


CONSTRUCTED = "self.target = Target(self.optimiser)"
ACTED = "np.where(self.steps_left > 0, self.held, outputs.greedy)"
OWN_RATE = "self.target.follow(self.settings.tau)"


@pytest.mark.parametrize(
    ("kind", "edits", "title", "message"),
    [
        (
            "algorithm",
            {'["optimiser", "target"]': '["optimiser"]'},
            "restore",
            "loses state on restore.*: algorithm.target$",
        ),
        (
            "algorithm",
            {'["optimiser", "target"]': '["target"]'},
            "restore",
            "loses state on restore.*: algorithm.optimiser$",
        ),
        ("algorithm", {'["optimiser", "target"]': '["settings"]'}, "restore", "state cannot be saved"),
        (
            "algorithm",
            {CONSTRUCTED: f"torch.seed(); self.policy.model.head.linear.reset_parameters(); {CONSTRUCTED}"},
            "seeding",
            "ignores the seed",
        ),
        ("algorithm", {OWN_RATE: "self.target.follow(1 / (self.updates + 1))"}, "capture", "capturable = True"),
        (
            "algorithm",
            {CONSTRUCTED: f"{CONSTRUCTED}; self.policy.env_actions = lambda a: a + 5"},
            "spaces",
            "out of bounds",
        ),
        (
            "algorithm",
            {CONSTRUCTED: f"{CONSTRUCTED}; self.policy.model.network.activation = torch.tanh"},
            "stored agent",
            "act differently",
        ),
        ("algorithm", {'actions=("discrete",)': 'actions=("continuous",)'}, "spaces", "cannot train with continuous"),
        ("algorithm", {OWN_RATE: "1 / 0"}, "spaces", r"ZeroDivisionError.*algorithm.py, line \d+"),
        ("algorithm", {"import torch\n": "import absent_library\n"}, "loads", "absent_library"),
        ("algorithm", {":QLearner": ":QLearnerSettings"}, "loads", "not a subclass of Algorithm"),
        ("exploration", {ACTED: f"{ACTED} + 1"}, "spaces", "out of bounds: the action 3"),
        ("exploration", {ACTED: f"{ACTED} * 1.0"}, "spaces", "float64.*should be integer"),
        (
            "exploration",
            {ACTED: "outputs.greedy * 9 + 2", '("discrete",)': '("continuous",)'},
            "spaces",
            "out of bounds",
        ),
        (
            "exploration",
            {'["held", "steps_left"]': '["held"]'},
            "restore",
            "loses state on restore.*exploration.steps_left",
        ),
        ("exploration", {"self.rng.random": "np.random.random"}, "seeding", "ignores the seed"),
        ("exploration", {"if outputs.mask is None": "if True"}, "masks", "forbids"),
        ("environment", {"Discrete(length)": "Discrete(length - 3)"}, "spaces", "out of bounds"),
        ("environment", {"else -0.01": "else float('nan')"}, "spaces", "not finite"),
        ("environment", {"arrived, False": "int(arrived), False"}, "spaces", "booleans"),
        ("environment", {"super().reset(seed=seed)": "pass"}, "seeding", "ignores the seed"),
        (
            "environment",
            {"self.position = int(": "self.position = getattr(self, 'position', 0) % 2 + int("},
            "restore",
            "depends on earlier",
        ),
        ("environment", {"else -0.01": "else -__import__('os').getpid()"}, "workers", "other episodes"),
        ("environment", {'claims=r"wrong-v0"': 'claims="other"'}, "loads", "claims"),
    ],
)
def test_a_wrong_plugin_fails_and_the_fault_is_named(site, kind, edits, title, message):
    site.install_template("wrong", kind, edits)
    (check,) = (check for check in checks_for("wrong") if check.title.split(" (")[0] == title)
    with pytest.raises(ConformanceError, match=message):
        check()


def test_the_command_exits_non_zero_and_names_the_fault(site, cli):
    site.install_template("wrong", "exploration", {ACTED: f"{ACTED} - 1"})
    result = cli.run("plugins", "check", "wrong")
    assert result.exit_code == 1
    assert "FAILED" in result.stdout
    assert "acts out of bounds: the action -1" in result.stdout
    with pytest.raises(ConformanceError, match=r"wrong fails spaces \(discrete\): it acts out of bounds"):
        assert_conforms("wrong")


def test_any_environment_id_can_be_checked(cli):
    outcomes = cli.json("plugins", "check", "FrozenLake-v1", "--set", "env.kwargs.map_name=8x8")
    assert [outcome["status"] for outcome in outcomes] == ["passed"] * 4


def test_an_unknown_name_gets_a_suggestion(cli):
    assert "Did you mean epsilon-greedy?" in cli.refuses("plugins", "check", "epsilon-gredy")
