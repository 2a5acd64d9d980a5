"""Language models that score answers by a rubric."""
