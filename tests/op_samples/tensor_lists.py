import numpy as np

from opreg import raw_ops

X = np.arange(6).reshape(2, 3)
LIST = raw_ops.TensorListFromTensor(X, [-1])

SAMPLES = {
    "TensorListReserve": [{"element_shape": [3], "num_elements": 2, "element_dtype": "int64"}],
    "TensorListFromTensor": [{"tensor": X, "element_shape": [-1]}],
    "TensorListSetItem": [{"input_handle": LIST, "index": 1, "item": X[0]}],
    "TensorListGetItem": [{"input_handle": LIST, "index": 1, "element_shape": [3], "element_dtype": "int64"}],
    "TensorListStack": [{"input_handle": LIST, "element_shape": [-1], "element_dtype": "int64"}],
}
