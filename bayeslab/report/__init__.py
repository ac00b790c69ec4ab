"""Views of a posterior and of a result: terminal text, JSON records and pages."""
