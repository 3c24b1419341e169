"""One model call on frozen state, judged on the single step that it chose. Nothing is executed."""
