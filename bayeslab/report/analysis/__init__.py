"""What a report says of a posterior beyond its summary, as numbers. Nothing here draws."""
