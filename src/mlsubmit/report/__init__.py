"""Self-contained HTML reports: one page, no script, no request to anywhere."""
