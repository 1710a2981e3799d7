"""Statistics, written out because scipy would make the action slow to install. Tests hold them to it."""
