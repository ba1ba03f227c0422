learning_rate: {log: [0.0001, 0.003]}
weight_decay: {log: [0.00001, 0.01]}
feature_masking: {uniform: [0.0, 0.3]}
focal_weight: {uniform: [0.0, 1.0]}
