max_depth: {integer: [1, 10]}
min_samples_leaf: {log_integer: [2, 40]}
