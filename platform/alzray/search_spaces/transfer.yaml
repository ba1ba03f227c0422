learning_rate: {log: [0.0001, 0.003]}
fine_tune_rate: {log: [0.000003, 0.0003]}
