"""From the configuration file to the tests to run."""
