"""What is predicted. No other package asks which kind of target a study has."""
