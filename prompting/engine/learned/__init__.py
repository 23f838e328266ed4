"""Track learned activities, and detect needs in them with a trained model."""
