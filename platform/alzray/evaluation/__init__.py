"""Scores against each other and against chance, and whether new visits are like the training ones."""
