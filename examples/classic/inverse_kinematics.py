"""A 4-6-4-2 network on an emulated Pico steers a two-joint arm, after 64 examples.

The inputs are the target's radius and angle and the two joint angles. The outputs say how far to
turn each joint. The arm is simulated here; every step's turn comes from the firmware.
"""

import numpy as np

import mcutrain

GAIN = 0.7


def hand(joints):
    """Where the hand is, as a complex number. Each link is 0.5 long, so the reach is 1."""
    return 0.5 * np.exp(1j * np.cumsum(joints, axis=-1)).sum(axis=-1)


def controller(seed=0):
    """Each example is a move between two poses, so only forward kinematics is needed."""
    rng = np.random.default_rng(seed)
    now, goal = rng.uniform([-0.9, 0.7], [0.9, 2.4], (2, 64, 2))
    inputs = np.column_stack([np.abs(hand(goal)), np.angle(hand(goal)), now])
    examples = (inputs, goal - now)
    options = {
        "hidden": (6, 4),
        "activation": "tanh",
        "steps": 6000,
        "skip": "select,prune,distil",
        "weight_decay": 1e-6,
    }
    return mcutrain.train(*examples, test=examples, seed=seed, **options)


def follow(device, targets, joints):
    """The distance from the hand to each target, after one step towards it."""
    misses = []
    for target in targets:
        joints = joints + GAIN * device.predict([abs(target), np.angle(target), *joints])[0]
        misses.append(abs(hand(joints) - target))
    return np.array(misses)


def reach_and_track():
    """The final misses on five fixed targets, and the misses once round a circle."""
    fixed = [0.5 + 0.2j, 0.3 + 0.7j, 0.8 + 0.3j, 0.1 + 0.6j, 0.55 + 0.55j]
    circle = 0.48 + 0.48j + 0.15 * np.exp(2j * np.pi * np.arange(-10, 80) / 80)
    rest = np.array([0.0, 1.5])
    with mcutrain.connect(controller(), board="pico", emulate=True) as device:
        reached = [follow(device, [target] * 8, rest)[-1] for target in fixed]
        return np.array(reached), follow(device, circle, rest)[10:]


if __name__ == "__main__":
    reached, tracked = reach_and_track()
    print(f"Fixed targets: missed by at most {reached.max():.1%} of the arm's reach")
    print(f"Moving target: {tracked.mean():.1%} on average, at most {tracked.max():.1%}")
