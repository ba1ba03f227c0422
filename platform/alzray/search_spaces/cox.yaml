alpha: {log: [0.01, 30]}
keep_features: {choice: [null, 2, 8, 32]}
