"""Models that were trained elsewhere: TFLite and ONNX files, and scikit-learn pipelines."""
