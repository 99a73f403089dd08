"""What a round costs, beside other frameworks and at scale. docs/performance.md describes each part."""
