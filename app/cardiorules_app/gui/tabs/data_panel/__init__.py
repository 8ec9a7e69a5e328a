"""The data panel of the Data Mining tab: review and preprocessing of the open file."""
