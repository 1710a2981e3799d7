"""Runs inside the user's interpreter and only records.

The runner copies this package under a private name, so it uses relative imports, the standard library and the
user's torch alone, in Python 3.9 syntax.
"""
