"""The genetic algorithm: speed beside PyGAD, noisy digits, XOR and the cart-pole.

python -m benchmarks.genetic
"""

import numpy as np
import pygad
import pygad.gann
import pygad.nn

from benchmarks.running import timed
from examples import cart_pole, genetic_algorithm
from mcutrain.cli.console import print_table
from mcutrain.data.builtin import noisy_digits

DIGIT_SEEDS = range(10, 15)
XOR_SEEDS = range(20)
POLE_SEEDS = range(3)
PYGAD_GENERATIONS = 40


def pygad_rate(rows, population=64):
    """Evaluations a second of 35-16-10 with `pygad.gann`, used as its manual shows."""
    networks = pygad.gann.GANN(population, 35, 10, [16], "softmax", "relu")
    evaluations = 0

    def fitness(run, solution, index):
        nonlocal evaluations
        evaluations += 1
        predicted = pygad.nn.predict(networks.population_networks[index], rows.readings)
        return float(np.mean(np.array(predicted) == rows.answers))

    def load_weights(run):
        matrices = pygad.gann.population_as_matrices(networks.population_networks, run.population)
        networks.update_population_trained_weights(matrices)

    run = pygad.GA(
        num_generations=PYGAD_GENERATIONS,
        num_parents_mating=population // 4,
        initial_population=pygad.gann.population_as_vectors(networks.population_networks),
        fitness_func=fitness,
        mutation_percent_genes=2,
        on_generation=load_weights,
        random_seed=0,
    )
    _, seconds = timed(run.run)
    return evaluations / seconds


def digits():
    """Each run is a whole `train` call, so scaling and scoring count against mcutrain's rate."""
    test = genetic_algorithm.fresh_digits()
    best = genetic_algorithm.nearest_glyph_accuracy(test)
    rows, rates = [], {}
    for activation in ("relu", "step"):
        runs = [timed(genetic_algorithm.digits, test, activation, seed) for seed in DIGIT_SEEDS]
        gaps = [100 * (best - model.scores["accuracy"]) for model, _ in runs]
        seconds = [seconds for _, seconds in runs]
        options = runs[0][0].training["options"]
        rates[activation] = options["generations"] * options["population"] / np.mean(seconds)
        rows.append((activation, f"{np.mean(gaps):.2f}", f"{max(gaps):.2f}", f"{max(seconds):.1f}"))
    print(f"Nearest glyph: {best:.2%} on {len(test):,} fresh digits")
    print_table(("Units", "Mean points behind", "Worst", "Longest, s"), rows)
    ours, theirs = rates["relu"], pygad_rate(noisy_digits(200))
    print(
        f"Evaluations a second: {ours:,.0f}, and {theirs:,.0f} for PyGAD {pygad.__version__}: "
        f"{ours / theirs:.0f} times as many"
    )


def main():
    digits()
    solved = sum(genetic_algorithm.xor(seed).scores["accuracy"] == 1 for seed in XOR_SEEDS)
    print(f"XOR with two step units: {solved} of {len(XOR_SEEDS)} seeds")
    for seed in POLE_SEEDS:
        cart_pole.main(seed)


if __name__ == "__main__":
    main()
