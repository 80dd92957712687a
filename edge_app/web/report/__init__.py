"""The report: one HTML file that needs no server, script or network."""

from edge_app.web.report.saving import write_report

__all__ = ["write_report"]
