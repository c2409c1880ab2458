"""The figures that docs/benchmarks.md gives for recorded output and for simulations."""

import pytest

from benchmarks import adaptive, game24, rejudge, votes
from forelook import Vote


def test_game_of_24(data):
    table = game24.measure(data)
    assert (table["Beam"]["right of 100"], table["Beam, verify"]["right of 100"]) == (62, 69)
    assert table["BestFirst, verify"]["right of 69"] == table["MCTS, verify"]["right of 69"] == 69
    assert table["BestFirst, verify"]["calls on 69"] <= 2600 < 5300 <= table["Beam, verify"]["calls on 69"]


def test_rejudge_comes_near_three_scores_each_for_far_fewer_calls(data):
    grade, calls = rejudge.measure(data, "rejudge=2")
    assert abs(grade - 7.76) <= 0.03
    assert calls <= 18


def test_a_vote_comes_within_a_point_of_the_majority_of_40_for_at_most_8_calls(data):
    drawn = votes.draws(data)
    right, calls = votes.vote(drawn, Vote())
    assert right >= votes.majority(drawn, 40)[0] - 1
    assert calls <= 8


@pytest.mark.parametrize("world", list(adaptive.WORLDS)[:4])
def test_adaptive_solves_most_simulated_tasks_whichever_move_pays(world):
    assert adaptive.adaptive(adaptive.WORLDS[world], 150) >= 80
