"""JUnit XML: one suite for each class, and one case for each finding."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from dq_location.model.audit import Audit, State
from dq_location.model.finding import DefectClass
from dq_location.report import schema, summary
from dq_location.report.entries import finding_entry, finding_lines
from dq_location.report.plain import printable
from dq_location.report.view import View

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(audit: Audit, view: View) -> str:
    root = Element("testsuites", name=printable(f"dq-scan {audit.name}"))
    entries = [finding_entry(finding, audit) for finding in view.listed(audit)]
    protection = summary.protection_sentence(audit)
    for defect in audit.coverage:
        suite = SubElement(root, "testsuite", name=f"{defect} {defect.label}")
        SubElement(SubElement(suite, "properties"), "property", name="protection", value=protection)
        _add_coverage(suite, defect, audit)
        for entry in entries:
            if entry.defect is defect:
                _add_finding(suite, entry, view)
        _count(suite)
    _count(root)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add_coverage(suite: Element, defect: DefectClass, audit: Audit) -> None:
    """A class that was not wholly checked is never a passing case."""
    case = SubElement(suite, "testcase", classname=defect, name=f"{defect} was checked")
    coverage = audit.coverage[defect]
    if defect in audit.blocked or not audit.evidence.repository.lanes:
        SubElement(case, "error", message=printable(summary.coverage_sentence(coverage)))
    elif coverage.state is not State.CHECKED:
        SubElement(case, "skipped", message=printable(summary.coverage_sentence(coverage)))


def _add_finding(suite: Element, entry: schema.Finding, view: View) -> None:
    case = SubElement(
        suite, "testcase", classname=entry.defect, name=printable(f"{entry.title} ({entry.id})")
    )
    for place in entry.locations[:1]:
        case.attrib |= {"file": printable(view.prefix + place.file), "line": str(place.line)}
    message = printable(f"{entry.status}, {entry.severity}: {entry.title}")
    outcome = SubElement(case, "failure" if entry.fails_gate else "skipped", message=message)
    places = (f"{place.file}:{place.line} {place.note}" for place in entry.locations[:10])
    outcome.text = "\n".join(map(printable, (*places, *finding_lines(entry))))


def _count(element: Element) -> None:
    element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTED.items()}
