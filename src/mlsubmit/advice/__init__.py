"""Says why a job was slow and which flag to change, from its statistics and its event log."""
