"""What every operator promises. The suites find the operators' calls in `ops`."""
