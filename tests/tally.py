"""usage: tally.py JUNIT_REPORT...: adds the reports up, and ends with `N passed, N failed`."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def main(reports: list[str]) -> int:
    passed = failed = 0
    for report in map(Path, reports):
        try:
            cases = list(ElementTree.parse(report).iter("testcase"))
        except ElementTree.ParseError:
            cases = []
        if not cases:
            print(f"FAILED {report.stem}: it did not run to its end")
            failed += 1
        for case in cases:
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"} or case.get("status") == "notrun":
                print(f"FAILED {report.stem}: {case.get('name')}")
                failed += 1
            elif "skipped" in outcomes:
                print(f"skipped {report.stem}: {case.get('name')}")
            else:
                passed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
