"""Shape functions: one per op, or one shared by a family."""
