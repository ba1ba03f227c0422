var_smoothing: {log: [0.0001, 1.0]}
