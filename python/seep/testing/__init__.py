"""The pytest plug-in's work.

protocol.py takes a test over from pytest, and reports.py holds back the result of its first run.
repeat.py runs it again and again, and check.py records those runs and has `seep check` judge them.
"""
