learning_rate: {log: [0.00003, 0.003]}
batch_size: {choice: [16, 32, 64]}
noise: {uniform: [0.0, 0.5]}
