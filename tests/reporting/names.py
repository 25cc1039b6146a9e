"""Names that mean something to HTML, Jinja2, C or matplotlib, and must stay text."""

COLUMNS = ("<b>heat</b> $x$", '_cur"rent\\ */', "<!-- 風", "state")
LABELS = ("</script>{{ 7*7 }}", "<img src=x>", "_$\\no$ &lt;")
