# These drive the built program as a user would.
tiletune_python_tests(Service *_test.py PYTEST)
