"""Scale, reduce 13 features to 10, reject a top score under 0.7, and read the confusion matrix.

Needs scikit-learn, for its copy of the UCI wine data (Forina et al.).
"""

from sklearn.datasets import load_wine

import mcutrain


def wine():
    return mcutrain.train(*load_wine(return_X_y=True), pca=10, hidden=8, reject=0.7)


if __name__ == "__main__":
    scores = wine().scores
    print(f"{scores['accuracy']:.1%} right, {scores['rejected']:.1%} rejected, of {scores['rows']}")
    print(*scores["confusion"], sep="\n")
