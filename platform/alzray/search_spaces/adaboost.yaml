n_estimators: {log_integer: [20, 100]}
learning_rate: {log: [0.1, 1.0]}
