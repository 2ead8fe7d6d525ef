"""Learning from LLM, rule and crowd labels beside a hundred gold ones."""
