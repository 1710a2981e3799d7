"""From a Result to text for people."""
