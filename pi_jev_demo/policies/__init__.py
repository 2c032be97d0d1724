"""The four decisions, as pure functions of plain data and a judge."""
