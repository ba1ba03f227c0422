"""From a data set as it is downloaded to the rows of a cohort. Nothing here writes to the download."""
