"""What a run tells whoever is watching."""


class Progress:
    """A watcher that shows nothing, and the base of those that do.

    Calls come from several threads, but one at a time.
    """

    def start(self, title: str, cases: int, weight: float) -> None:
        """Begin a stage. ``weight`` is the estimated cost of all its cases, in any unit."""

    def advance(self, weight: float, finding: str | None = None) -> None:
        """Count one more case as done. ``finding`` says what is wrong with it, if anything."""

    def notice(self, text: str) -> None:
        """Show a warning."""
