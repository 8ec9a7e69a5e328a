"""The Data Mining tab: the start screen, and the controls that set up a study."""
