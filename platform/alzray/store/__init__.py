"""Files that may be on S3, and the folders that commands write to. No other package imports fsspec."""
