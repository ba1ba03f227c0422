C: {log: [0.03, 30]}
kernel: {choice: [rbf, linear]}
