"""Linear and GitHub as the store knows them. `notifications.trackers` reads the services."""
