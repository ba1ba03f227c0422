stage1: {choice: &thirteen [extra_trees, logistic, svm, decision_tree, random_forest, gradient_boosting, adaboost, xgboost, lightgbm, knn, mlp, naive_bayes, voting]}
stage2: {choice: *thirteen}
fuzziness: {uniform: [1.5, 3.0]}
