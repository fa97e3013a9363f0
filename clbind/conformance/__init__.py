"""The conformance suite: its cases, and the runner behind `clbind conformance`."""
