"""Where the bytes of updates and models travel: in calldata, or through an S3 bucket."""
