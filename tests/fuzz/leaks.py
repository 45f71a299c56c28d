"""Tells LeakSanitizer of the leaks of other libraries, which leaks.txt lists."""

from pathlib import Path

KNOWN_LEAKS = Path(__file__).resolve().with_name("leaks.txt")
LSAN_OPTIONS = f"suppressions='{KNOWN_LEAKS}':print_suppressions=0"
