"""Cross-validation of ML, MAP and Bayes side by side."""
