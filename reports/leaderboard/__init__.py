"""What a leaderboard's report says, as blocks of `reports.document`."""
