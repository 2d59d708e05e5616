"""See inside a model: the inspector, the training report, the trace and the labs."""
