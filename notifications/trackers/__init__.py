"""Reading Linear and GitHub, and recording what has changed there. It writes to neither."""
