"""Reports as HTML or Markdown pages, and the displays of a notebook."""
