"""One HTML file: summaries written as markup, and trials as data that the page reads when asked."""
