"""The app: keys change a `ViewState`, and the views draw that state and the latest snapshot."""
