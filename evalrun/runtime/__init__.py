"""What surrounds a trial: its clock, its meter, and the threads for users' code."""
