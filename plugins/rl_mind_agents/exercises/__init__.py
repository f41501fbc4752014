"""The exercises of the chapter on language-model agents."""
