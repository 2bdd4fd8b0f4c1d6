"""A page that shows a run or a sweep, and why its episodes failed."""
