learning_rate: {log: [0.02, 0.2]}
num_leaves: {log_integer: [2, 48]}
min_child_samples: {log_integer: [4, 40]}
colsample_bytree: {uniform: [0.3, 1.0]}
