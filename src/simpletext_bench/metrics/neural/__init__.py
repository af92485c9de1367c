"""Neural models for metrics. They run on torch or, once exported to ONNX, on onnxruntime."""
