learning_rate: {log: [0.02, 0.2]}
max_depth: {integer: [1, 7]}
subsample: {uniform: [0.5, 1.0]}
colsample_bytree: {uniform: [0.3, 1.0]}
reg_alpha: {log: [0.1, 5]}
