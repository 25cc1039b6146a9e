"""The evolutionary loop, on problems that are not networks."""

import numpy as np

from mcutrain.families.genetic import evolution

GENES = 500
LAYOUT = evolution.GeneRanges(
    limit=np.full(GENES, 100, np.float32),
    one=np.full(GENES, 30, np.float32),
    spread=np.ones(GENES, np.float32),
    group=np.arange(GENES) // 10,
)


def test_it_finds_a_hidden_row_of_integers_and_never_loses_its_best():
    wanted = np.random.default_rng(1).integers(-120, 121, GENES)
    least = []

    def cost(genes):
        assert np.array_equal(genes, np.rint(genes).clip(-100, 100))
        costs = np.square(genes - wanted.clip(-100, 100)).sum(axis=1)
        least.append(costs.min())
        return costs

    finalists = evolution.run(LAYOUT, cost, 600, 64, np.random.default_rng(0)).finalists
    assert (np.diff(least) <= 0).all()
    assert np.abs(finalists - wanted.clip(-100, 100)).max(axis=1).min() <= 2


def test_mutation_grows_on_a_plateau_and_shrinks_near_an_optimum():
    def final_spread(cost):
        return evolution.run(LAYOUT, cost, 400, 32, np.random.default_rng(0)).finalists.std(axis=0)

    assert final_spread(lambda genes: np.zeros(len(genes))).mean() > 15
    assert final_spread(lambda genes: np.square(genes).sum(axis=1)).mean() < 3
