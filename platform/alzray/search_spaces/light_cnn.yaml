learning_rate: {log: [0.00001, 0.001]}
batch_size: {choice: [16, 32]}
