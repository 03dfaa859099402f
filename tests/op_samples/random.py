import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
STATEFUL = {
    "RandomUniform": ("StatelessRandomUniform", {"shape": [2, 3]}),
    "RandomStandardNormal": ("StatelessRandomNormal", {"shape": [2, 3]}),
    "TruncatedNormal": ("StatelessTruncatedNormal", {"shape": [2, 30]}),
    "RandomUniformInt": ("StatelessRandomUniformInt", {"shape": [2, 3], "minval": -1, "maxval": 5}),
    "Multinomial": ("StatelessMultinomial", {"logits": X[0], "num_samples": 5}),
    "RandomShuffle": ("StatelessRandomShuffle", {"value": X[0]}),
}

SAMPLES = {
    **{op: [sample] for op, (_, sample) in STATEFUL.items()},
    **{stateless: [{**sample, "seed": [1, -2]}] for stateless, sample in STATEFUL.values()},
}
