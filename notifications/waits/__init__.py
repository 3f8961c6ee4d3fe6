"""What each task waits for, and on whom: the rules, and the plan that lists their waits."""
