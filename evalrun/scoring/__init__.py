"""How text and rankings become numbers."""
