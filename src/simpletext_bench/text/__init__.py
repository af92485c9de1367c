"""Language-aware text processing: tokens, words, terms, sentences, syllables and n-grams."""
