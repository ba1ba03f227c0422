"""The gate that a registered version passes to become the champion."""
