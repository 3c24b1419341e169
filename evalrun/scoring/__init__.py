"""How text and rankings become numbers, and numbers become metrics."""
