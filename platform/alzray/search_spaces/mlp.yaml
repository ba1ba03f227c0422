hidden_layer_sizes: {log_integer: [8, 64]}
alpha: {log: [0.1, 30]}
