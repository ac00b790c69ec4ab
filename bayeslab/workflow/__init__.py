"""A file a job: check, evaluate, compare, pin, save and resume."""
