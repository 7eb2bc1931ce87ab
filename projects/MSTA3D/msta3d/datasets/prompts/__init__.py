"""Scans with prompts: names, sentences, annotations and rescans."""
