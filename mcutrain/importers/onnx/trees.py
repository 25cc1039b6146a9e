"""ONNX's tree ensembles, as scikit-learn, XGBoost and LightGBM export them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import needs_extra
from mcutrain.importers.ensembles import MAX_NODES, Ensemble
from mcutrain.importers.tensors import Tensor, UnsupportedError, checked
from mcutrain.program.operations import Floats, Ints
from mcutrain.quantise.trees import Tree

with needs_extra("onnx"):
    import onnx

Attributes = dict[str, Any]

_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT")  # as `TreeEnsemble` numbers them
_AGGREGATES = ("AVERAGE", "SUM")
_SHARES_ERROR = 1e-4  # far more than float32 loses of a leaf's shares


def regressor(given: Attributes, tensor: Tensor) -> Tensor:
    """`TreeEnsembleRegressor`."""
    if given.get("post_transform", "NONE") != "NONE":
        raise UnsupportedError("it transforms the sum of its trees")
    outputs, aggregate = given.get("n_targets", 1), given.get("aggregate_function", "SUM")
    trees = _aggregated(_listed_trees(given, "target", outputs), aggregate)
    return _ensemble(given, tensor, trees, outputs).checked()


def classifier(given: Attributes, tensor: Tensor, classes: int) -> Tensor:
    """The scores of a `TreeEnsembleClassifier`. Of two classes, often only one has a score."""
    transform = given.get("post_transform", "NONE")
    outputs = 1 if classes == 2 and len(set(given["class_ids"])) == 1 else classes
    trees = _listed_trees(given, "class", outputs)
    ensemble = replace(_ensemble(given, tensor, trees, outputs), sums="odds")
    leaves = np.vstack([tree.values[~tree.is_split] for tree in trees])
    if transform != "NONE" or leaves.min() < 0:
        return ensemble.checked()
    share = 1 / len(trees)
    if ensemble.bias.any() or leaves.max() > share * (1 + _SHARES_ERROR):
        # ONNX Runtime compares a lone score that is never negative with a half.
        return replace(ensemble, bias=ensemble.bias - (0.5 if outputs == 1 else 0)).checked()
    if outputs == 1:
        both = (np.hstack([(share - tree.values).clip(0), tree.values]) for tree in trees)
        trees = [replace(tree, values=values) for tree, values in zip(trees, both, strict=True)]
    return replace(ensemble, trees=trees, bias=np.zeros(classes), sums="shares").checked()


def tree_ensemble(given: Attributes, tensor: Tensor) -> Tensor:
    """`TreeEnsemble`, which has its leaves apart from its splits."""
    if given.get("post_transform", 0):
        raise UnsupportedError("it transforms the sum of its trees")
    modes, weights = _numbers(given, "nodes_modes").astype(int), _numbers(given, "leaf_weights")
    outputs, splits = given.get("n_targets", 1), len(modes)
    checked([splits + len(weights), outputs], 8 * MAX_NODES)
    values = np.zeros((splits + len(weights), outputs))
    values[splits + np.arange(len(weights)), given["leaf_targetids"]] = weights
    sides = [
        np.add(given[f"nodes_{side}nodeids"], np.multiply(given[f"nodes_{side}leafs"], splits))
        for side in ("true", "false")
    ]
    nodes = _nodes(given, modes, _numbers(given, "nodes_splits"), np.column_stack(sides), values)
    trees = nodes.trees(given["tree_roots"])
    aggregate = (*_AGGREGATES, "MIN", "MAX")[given.get("aggregate_function", 1)]
    return _ensemble(given, tensor, _aggregated(trees, aggregate), outputs).checked()


def _numbers(given: Attributes, name: str) -> Floats:
    found = given.get(f"{name}_as_tensor", given.get(name, ()))
    if not isinstance(found, onnx.TensorProto):
        return np.asarray(found, np.float64)
    if onnx.external_data_helper.uses_external_data(found):
        raise UnsupportedError("it keeps its trees in another file")
    return np.asarray(onnx.numpy_helper.to_array(found), np.float64)


def _ensemble(given: Attributes, tensor: Tensor, trees: list[Tree], outputs: int) -> Ensemble:
    base = _numbers(given, "base_values")
    bias = np.zeros(outputs) + (base[-outputs:] if len(base) else 0)
    splits = given.get("nodes_values_as_tensor", given.get("nodes_splits"))
    is_double = splits is not None and splits.data_type == onnx.TensorProto.DOUBLE
    dtype = np.float64 if is_double else np.float32
    return Ensemble(tensor.flat(), trees, bias, "quantities", dtype, scales_in_dtype=True)


def _aggregated(trees: list[Tree], aggregate: str) -> list[Tree]:
    if aggregate not in _AGGREGATES:
        raise UnsupportedError("its trees are neither added nor averaged")
    count = len(trees) if aggregate == "AVERAGE" else 1
    return [replace(tree, values=tree.values / count) for tree in trees]


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Those of all the trees, as a `Tree` has its own."""

    columns: Ints
    thresholds: Floats
    missing_goes_right: NDArray[np.bool_]
    children: Ints
    values: Floats

    def trees(self, roots: list[int]) -> list[Tree]:
        """Where each tree adds to one output only, as in boosting, its leaves are one number."""
        trees, children, left = [], self.children.tolist(), 2 * len(self.children)
        for root in roots:
            members, own = [root], []
            for node in members:
                is_split = children[node][0] >= 0
                own.append((len(members), len(members) + 1) if is_split else (-1, -1))
                members += children[node] if is_split else ()
                if (left := left - 1) < 0:
                    raise ValueError("its nodes do not form trees")
            tests = (
                self.columns[members],
                self.thresholds[members],
                self.missing_goes_right[members],
            )
            trees.append(Tree(*tests, np.array(own), self.values[members]))
        outputs = [np.flatnonzero(tree.values.any(axis=0)) for tree in trees]
        if max(map(len, outputs)) > 1:
            return trees
        places = (int(each.sum()) for each in outputs)
        return [
            replace(tree, values=tree.values[:, [place]], output=place)
            for tree, place in zip(trees, places, strict=True)
        ]


def _nodes(given: Attributes, modes: Ints, limits: Floats, sides: Ints, values: Floats) -> _Nodes:
    """Every test as "at most". `sides` are each split's children for true and for false."""
    if modes.max() >= len(_MODES):
        raise UnsupportedError("it splits on categories. Encode them one-hot before training")
    is_strict, is_turned = np.isin(modes, (1, 2)), modes >= 2
    is_true = np.zeros(len(modes), int) + (given.get("nodes_missing_value_tracks_true") or 0) != 0
    further = (0, len(values) - len(modes))
    return _Nodes(
        np.pad(np.array(given["nodes_featureids"]), further),
        np.pad(np.where(is_strict, np.nextafter(limits, -np.inf), limits), further),
        np.pad(is_true == is_turned, further),
        np.vstack(
            [np.where(is_turned[:, None], sides[:, ::-1], sides), np.full((further[1], 2), -1)]
        ),
        values,
    )


def _listed_trees(given: Attributes, prefix: str, outputs: int) -> list[Tree]:
    """Nodes are named by their tree and a number, and a tree's first one is its root."""
    owners = given["nodes_treeids"]
    checked([len(owners), outputs], 8 * MAX_NODES)
    places = {key: at for at, key in enumerate(zip(owners, given["nodes_nodeids"], strict=True))}
    listed = zip(
        owners,
        *(given[f"nodes_{it}"] for it in ("modes", "truenodeids", "falsenodeids")),
        strict=True,
    )
    sides = [
        (-1, -1) if mode == "LEAF" else (places[tree, true], places[tree, false])
        for tree, mode, true, false in listed
    ]
    numbers = {"LEAF": 0} | {mode: number for number, mode in enumerate(_MODES)}
    modes = np.array([numbers.get(mode, len(_MODES)) for mode in given["nodes_modes"]])
    values = np.zeros((len(owners), outputs))
    leaves = zip(given[f"{prefix}_treeids"], given[f"{prefix}_nodeids"], strict=True)
    targets = given[f"{prefix}_ids"] if outputs > 1 else 0
    np.add.at(
        values, ([places[it] for it in leaves], targets), _numbers(given, f"{prefix}_weights")
    )
    nodes = _nodes(given, modes, _numbers(given, "nodes_values"), np.array(sides), values)
    return nodes.trees(np.unique(owners, return_index=True)[1].tolist())
