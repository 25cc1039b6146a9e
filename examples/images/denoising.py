"""An image of 20 x 20 pixels in 16 grey levels goes in, and the cleaned image comes out.

python -m examples.images.denoising
"""

import mcutrain
from examples.images.handwriting import digits


def train(steps=600):
    """It learns from clean digits, to which fresh noise is added in each batch."""
    rows = digits(20, levels=16)
    return mcutrain.train(rows.train, test=rows.test, model="denoiser", noise=0.2, steps=steps)


def main():
    model = train()
    before, after = model.scores["noisy_rmse"], model.scores["rmse"]
    print(f"RMSE on unseen images, in grey levels: {before:.2f} noisy, {after:.2f} cleaned")
    print(f"{model.program.weight_count} weights")


if __name__ == "__main__":
    main()
