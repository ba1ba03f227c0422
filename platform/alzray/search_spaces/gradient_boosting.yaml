learning_rate: {log: [0.02, 0.2]}
max_depth: {integer: [1, 6]}
subsample: {uniform: [0.5, 1.0]}
