ridge__alpha: {log: [1, 1000]}
trees__min_samples_leaf: {log_integer: [1, 20]}
