min_samples_leaf: {log_integer: [5, 80]}
max_features: {choice: [sqrt, log2]}
