"""Models that were trained elsewhere: ONNX files and scikit-learn pipelines."""
