C: {log: [0.001, 10]}
keep_features: {choice: [null, 2, 8, 32]}
