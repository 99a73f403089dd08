"""From the files of a site to the input of a model: schema, readers, statistics and encoding."""
