"""What every room needs: errors, settings, text, fingerprints, progress and local files."""
