"""What the end-to-end tests share. Their fixtures are in conftest.py."""
