"""What a job can ask of its model and corpus."""
