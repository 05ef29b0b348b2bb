"""Results as people read them: terminal text, figures and a page. All of it comes from results.json."""
