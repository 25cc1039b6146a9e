"""Evolve a controller that balances a pole on a cart. No example of a right answer is needed.

    python examples/cart_pole.py

The plant is the classic one of Barto, Sutton and Anderson (1983), without friction.
"""

import numpy as np

import mcutrain

GRAVITY, CART_KG, POLE_KG, HALF_POLE_M, FORCE_N, STEP_S = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
TRACK_M, FALLEN_RAD = 2.4, np.radians(12)
RANGES = {
    "position": (-TRACK_M, TRACK_M),
    "velocity": (-2.0, 2.0),
    "angle": (-FALLEN_RAD, FALLEN_RAD),
    "spin": (-2.0, 2.0),
}


def advance(state, push):
    """The state (..., 4) one step later. The motor pushes right if `push` is positive."""
    _, velocity, angle, spin = np.moveaxis(state, -1, 0)
    sine, cosine, mass = np.sin(angle), np.cos(angle), CART_KG + POLE_KG
    drive = (np.where(push > 0, FORCE_N, -FORCE_N) + POLE_KG * HALF_POLE_M * spin**2 * sine) / mass
    turn = (GRAVITY * sine - cosine * drive) / (HALF_POLE_M * (4 / 3 - POLE_KG * cosine**2 / mass))
    speed_up = drive - POLE_KG * HALF_POLE_M * turn * cosine / mass
    return state + STEP_S * np.stack([velocity, speed_up, spin, turn], axis=-1)


def balance(controller, state, steps):
    """For each start: the steps survived, and a reward that also wants the cart in the middle."""
    upright = np.ones(state.shape[:-1], bool)
    survived, reward = np.zeros((2, *upright.shape))
    for _ in range(steps):
        state = np.where(upright[..., None], advance(state, controller(state)), state)
        upright &= (np.abs(state[..., 0]) < TRACK_M) & (np.abs(state[..., 2]) < FALLEN_RAD)
        survived += upright
        reward += upright * (1 - np.abs(state[..., 0]) / TRACK_M)
    return survived, reward


def random_starts(rng, count):
    return rng.uniform(-1, 1, (count, 4)) * [1.0, 0.3, 0.08, 0.3]


def evolve_controller(seed=0):
    rng = np.random.default_rng(seed)

    def fitness(population):
        starts = np.tile(random_starts(rng, 8), (len(population), 1, 1))
        _, reward = balance(lambda state: population.predict(state)[..., 0], starts, 250)
        return reward.mean(axis=1)

    return mcutrain.evolve(fitness, RANGES, ["push"], hidden=4, generations=30, seed=seed)


def main(seed=0):
    model = evolve_controller(seed)
    survived, _ = balance(model.predict, random_starts(np.random.default_rng(1000), 100), 3000)
    balanced = int((survived == 3000).sum())
    print(f"{model.program.weight_count} weights balance {balanced} of 100 new starts for 60 s.")
    return balanced


if __name__ == "__main__":
    main()
