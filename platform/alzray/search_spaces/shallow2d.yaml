learning_rate: {log: [0.00003, 0.003]}
dropout: {uniform: [0.1, 0.6]}
