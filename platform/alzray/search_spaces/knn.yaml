n_neighbors: {log_integer: [3, 60]}
weights: {choice: [distance, uniform]}
