"""YAML and shorthands to immutable, validated records."""
