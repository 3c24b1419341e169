"""The built-in question-answering system. It sees stories and questions, never expectations."""
