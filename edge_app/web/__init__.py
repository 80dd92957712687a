"""The browser side: one server and one style for every page, the live view, and the report."""
