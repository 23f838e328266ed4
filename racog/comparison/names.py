"""The names of the methods and classifiers, in a module without slow imports, for `--help`."""

METHODS = {
    "none": "no resampling",
    "class_weight": "balanced class weights",
    "threshold": "no resampling, with the threshold tuned for G-mean in inner folds",
    "duplicate": "random over-sampling",
    "undersample": "random under-sampling",
    "smote": "SMOTE",
    "borderline_smote": "Borderline-SMOTE",
    "adasyn": "ADASYN",
    "tomek": "majority rows in Tomek links removed",
    "balanced_bagging": "10 classifiers, each on an under-sampled bootstrap",
    "rusboost": "RUSBoost at 35:65",
    "smoteboost": "SMOTEBoost",
    "racogboost": "RACOGBoost",
    "borderline_tomek": "Borderline-SMOTE, then Tomek links",
    "bagged_tomek": "10 classifiers, each after under-sampling and Tomek links",
    "racog": "RACOG by Gibbs sampling, with the paper's burn-in and lag",
    "racog_exact": "RACOG, by ancestral sampling from the tree",
    "racog_local": "RACOG, half a sweep from real rows, with quantile bins",
    "wracog": "wRACOG with this library's defaults",
    "wracog_paper": "wRACOG with the paper's settings",
}
SAMPLERS = ("racog", "racog_exact", "racog_local", "wracog", "wracog_paper")
DEFAULT_METHODS = ("none", "class_weight", "threshold", "duplicate", "smote", "racog", "wracog")
PAPER_METHODS = ("none", "smote", "smoteboost", "rusboost", "racog", "wracog_paper")

CLASSIFIERS = {
    "tree": "decision tree split by entropy, 2 rows a leaf",
    "svm": "support vector machine, RBF kernel, gamma 0.01",
    "knn": "5 nearest neighbours, and all tied with the fifth",
    "logistic": "logistic regression, ridge 1e-8",
    "boosted": "LightGBM",
    "xgboost": "XGBoost (an extra)",
}
DEFAULT_CLASSIFIERS = ("tree", "svm", "knn", "logistic", "boosted")
MAX_DEFAULT_SVM_ROWS = 5_000  # SVM training is quadratic; above this it runs only if named
