"""Events, the API, the comment and the commit."""
