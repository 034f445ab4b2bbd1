"""`fairface`: a ready-made generator for photographs of faces. Its model card is docs/fairface.md."""
