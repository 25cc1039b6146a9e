"""Train and export the ONNX files in this folder, on data that ships with scikit-learn.

    pip install torch==2.13.0 onnxscript keras tensorflow-cpu tf2onnx skl2onnx pandas
    python make.py torch sklearn
    KERAS_BACKEND=tensorflow python make.py keras
    KERAS_BACKEND=torch python make.py keras

A file's name starts with its data set. Each model learns from the even rows.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from sklearn import datasets

HERE = Path(__file__).parent


def rows(name):
    inputs, answers = getattr(datasets, f"load_{name}")(return_X_y=True)
    return inputs[::2].astype(np.float32), answers[::2]


def tidy(path):
    """Drop the exporter's stack traces, which name the machine that ran it."""
    model = onnx.load(path)
    for node in model.graph.node:
        del node.metadata_props[:]
        node.doc_string = ""
    path.write_bytes(model.SerializeToString())


def torch_exports():
    import torch
    from torch import nn
    from torch.nn import functional

    class Standardised(nn.Sequential):
        def __init__(self, inputs, *layers):
            super().__init__(*layers)
            self.register_buffer("mean", torch.tensor(inputs.mean(axis=0)))
            self.register_buffer("spread", torch.tensor(inputs.std(axis=0)))

        def forward(self, inputs):
            return super().forward((inputs - self.mean) / self.spread)

    class Digits(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.norm = nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8)
            self.second, self.last = nn.Conv2d(8, 12, 3, padding=1), nn.Linear(48, 10)

        def forward(self, images):
            images = self.first((images / 16 - 0.3) / 0.4)
            images = functional.relu(functional.max_pool2d(self.norm(images), 2))
            images = functional.avg_pool2d(functional.relu(self.second(images)), 2)
            return functional.log_softmax(self.last(images.view(images.size(0), -1)), dim=1)

    def export(name, network, inputs, answers, loss, ending=None):
        inputs, answers = torch.tensor(inputs), torch.tensor(answers)
        optimiser = torch.optim.Adam(network.parameters(), 0.01, weight_decay=1e-3)
        for _ in range(300):
            batch = torch.randint(len(inputs), (64,))
            optimiser.zero_grad()
            loss(network(inputs[batch]), answers[batch]).backward()
            optimiser.step()
        network = (nn.Sequential(network, ending) if ending else network).eval()
        path = HERE / f"{name}_torch.onnx"
        torch.onnx.export(network, (inputs[:1],), path, external_data=False, verbose=False)
        tidy(path)
        batch = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
        path = HERE / f"{name}_torchscript.onnx"
        torch.onnx.export(network, (inputs[:1],), path, dynamo=False, **batch)

    torch.manual_seed(0)
    inputs, answers = rows("wine")
    layers = nn.Linear(13, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 3)
    network = Standardised(inputs, *layers)
    export("wine-mlp", network, inputs, answers, functional.cross_entropy, nn.Softmax(1))

    inputs, answers = rows("breast_cancer")
    layers = nn.Linear(30, 12), nn.LeakyReLU(0.1), nn.Linear(12, 8), nn.GELU(), nn.Linear(8, 1)
    network, answers = Standardised(inputs, *layers), answers[:, None].astype(np.float32)
    loss = functional.binary_cross_entropy_with_logits
    export("breast_cancer-mlp", network, inputs, answers, loss, nn.Sigmoid())

    inputs, answers = rows("diabetes")
    network = Standardised(inputs, nn.Linear(10, 8), nn.Tanh(), nn.Linear(8, 1))
    ending = nn.Linear(1, 1)
    nn.init.constant_(ending.weight, answers.std())
    nn.init.constant_(ending.bias, answers.mean())
    answers = ((answers - answers.mean()) / answers.std())[:, None].astype(np.float32)
    export("diabetes-mlp", network, inputs, answers, functional.mse_loss, ending)

    inputs, answers = rows("digits")
    export("digits-cnn", Digits(), inputs.reshape(-1, 1, 8, 8), answers, functional.nll_loss)
    layers = nn.Conv1d(8, 16, 3), nn.SiLU(), nn.MaxPool1d(2), nn.Flatten(), nn.Linear(48, 10)
    network, inputs = nn.Sequential(*layers), inputs.reshape(-1, 8, 8)
    export("digits-conv1d", network, inputs, answers, functional.cross_entropy)


def keras_exports():
    import keras
    from keras import layers

    def export(name, inputs, answers, *stack):
        network = keras.Sequential([keras.Input(inputs.shape[1:]), *stack])
        network.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
        network.fit(inputs, answers, batch_size=64, epochs=25, verbose=0)
        network(inputs[:1])
        path = HERE / f"{name}_keras_{keras.backend.backend()}.onnx"
        network.export(str(path), format="onnx", verbose=False)
        tidy(path)

    keras.utils.set_random_seed(0)
    inputs, answers = rows("wine")
    normalisation = layers.Normalization()
    normalisation.adapt(inputs)
    # On the TensorFlow back end, the exporter turns this layer's constants into inputs.
    export("wine-normalised", inputs, answers, normalisation, layers.Dense(3, "softmax"))
    export(
        "wine-mlp",
        inputs,
        answers,
        layers.Rescaling(1 / inputs.std(axis=0), -inputs.mean(axis=0) / inputs.std(axis=0)),
        layers.Dense(16, "relu"),
        layers.BatchNormalization(momentum=0.8),
        layers.Dense(8, "elu"),
        layers.Dense(3, "softmax"),
    )
    inputs, answers = rows("digits")
    export(
        "digits-cnn",
        inputs.reshape(-1, 8, 8, 1),
        answers,
        layers.Rescaling(1 / 16),
        layers.Conv2D(8, 3, padding="same", activation="relu"),
        layers.BatchNormalization(momentum=0.8),
        layers.MaxPooling2D(),
        layers.SeparableConv2D(16, 3, padding="same", activation="relu6"),
        layers.AveragePooling2D(2),
        layers.Flatten(),
        layers.Dropout(0.1),
        layers.Dense(10, "softmax"),
    )


def sklearn_exports():
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.decomposition import PCA
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

    def export(name, inputs, answers, *steps):
        pipeline = make_pipeline(*steps).fit(inputs, answers)
        exported = to_onnx(pipeline, inputs[:1])
        (HERE / f"{name}_skl2onnx.onnx").write_bytes(exported.SerializeToString())

    settings = {"max_iter": 2000, "random_state": 0}
    inputs, answers = rows("wine")
    names = np.array(["barolo", "grignolino", "barbera"])[answers]
    export("wine-named", inputs, names, StandardScaler(), MLPClassifier((16,), **settings))
    steps = SimpleImputer(), StandardScaler(), PCA(5, whiten=True), LogisticRegression()
    export("wine-pca", inputs, answers, *steps)
    frame = datasets.load_wine(as_frame=True).data[::2].astype(np.float32)
    frame["shade"] = np.array(["pale", "red", "dark"])[np.digitize(frame.color_intensity, [4, 6])]
    columns = make_column_transformer(
        (StandardScaler(), ["proline", "alcohol"]),
        (OneHotEncoder(), ["shade"]),
        (MinMaxScaler(), ["hue", "flavanoids"]),
    )
    export("wine-columns", frame, answers, columns, LogisticRegression())
    inputs, answers = rows("breast_cancer")
    export("breast_cancer-mlp", inputs, answers, MinMaxScaler(), MLPClassifier((8,), **settings))
    inputs, answers = rows("diabetes")
    network = MLPRegressor(hidden_layer_sizes=(8,), learning_rate_init=0.02, **settings)
    export("diabetes-mlp", inputs, answers, StandardScaler(), network)
    export("diabetes-ridge", inputs, answers, StandardScaler(), Ridge())


if __name__ == "__main__":
    for framework in sys.argv[1:]:
        {"torch": torch_exports, "keras": keras_exports, "sklearn": sklearn_exports}[framework]()
