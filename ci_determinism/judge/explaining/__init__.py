"""Pure reasoning for an explanation: where runs part, the culprit, and which experiments to try."""
