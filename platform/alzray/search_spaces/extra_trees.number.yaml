min_samples_leaf: {log_integer: [1, 20]}
max_features: {choice: [0.3, sqrt]}
