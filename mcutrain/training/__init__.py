"""From a `Dataset` to a `Model`: trainers, quantisation and the model families."""
