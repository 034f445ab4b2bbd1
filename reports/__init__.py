"""Results in; HTML, Markdown, LaTeX and figures out. Nothing is computed here."""
