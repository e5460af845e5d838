"""The app. Keys change the user's `Choices`, and the views draw those and the latest snapshot."""
