"""SHAP estimation, fixed-point vectors and plots."""
