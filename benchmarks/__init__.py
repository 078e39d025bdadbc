"""Times ife beside the other ways of getting the same scores."""
