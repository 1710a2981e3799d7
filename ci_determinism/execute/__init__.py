"""From a test's settings to finished runs."""
