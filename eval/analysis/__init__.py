"""What is made of a run's record: results, statistics, comparisons, causes of failure and benchmark scores."""
