logistic__C: {log: [0.01, 1.0]}
trees__min_samples_leaf: {log_integer: [1, 20]}
