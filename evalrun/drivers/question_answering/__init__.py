"""Questions over a story, judged by the terms in the answer and in what was retrieved."""
