"""Loading, running and timing a candidate's model, in this process or in a worker."""
