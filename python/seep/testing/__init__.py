"""The pytest plug-in's work.

protocol.py takes a test over from pytest. repeat.py runs it again and again, and check.py records
those runs and has `seep check` judge them.
"""
