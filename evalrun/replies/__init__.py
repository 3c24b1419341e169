"""One way to read what models and targets send back."""
