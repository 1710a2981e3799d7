"""One file per verb, behind one error boundary."""
