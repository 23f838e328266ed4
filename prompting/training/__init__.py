"""Stage 3, training: fit a model on annotated logs. `train.py` is the entry point.

dataset, folds, history            prepare the logs, and split them by person
tracker_examples, activity_stats   the tracker's training data
tracker                            fit the recognition network
classifier_rows                    step features, as the tracker yields them on held-out people
balancing                          oversample the rare prompt class with wRACOG
boosting, prompt_classifier        fit the boosted trees
thresholds, support                calibrate them to a budget and to support levels
initiation/                        recognise a daily activity, and learn when it is due
step_table                         the paper's table, with one row per annotated step
"""
