"""Learning a user's own labels from stored features, and keeping the predictions of saved heads up to date."""
