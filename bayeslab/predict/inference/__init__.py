"""The distribution of one column in new rows, given whichever other cells they hold."""
