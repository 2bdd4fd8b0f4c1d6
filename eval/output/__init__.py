"""What is written for people and other programs: tables, the report, data sets, replays and dashboards."""
