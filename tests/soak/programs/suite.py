"""Runs the named modules of CPython's own test suite, and prints each test's verdict."""

import sys
import unittest

from test import support


class Verdicts(unittest.TestResult):
    def stopTest(self, test) -> None:
        kinds = {"failed": self.failures, "error": self.errors, "skipped": self.skipped}
        found = [kind for kind, tests in kinds.items() if tests]
        print(test.id(), *found or ["ok"], flush=True)
        for _, story in self.failures + self.errors:
            print(story, file=sys.stderr)
        for tests in kinds.values():
            tests.clear()


support.verbose = 0  # or some tests print what is random
loader = unittest.TestLoader()
suite = loader.loadTestsFromNames(f"test.{name}" for name in sys.argv[1:])
if loader.errors:
    sys.exit(f"{loader.errors[0]}Is libpython3.11-testsuite installed?")
suite.run(Verdicts())
