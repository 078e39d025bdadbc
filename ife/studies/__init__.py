"""What a job can ask. A study measures into a run folder, and is analysed from there."""
