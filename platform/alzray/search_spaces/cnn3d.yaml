learning_rate: {log: [0.00003, 0.003]}
weight_decay: {log: [0.000001, 0.01]}
dropout: {uniform: [0.0, 0.5]}
