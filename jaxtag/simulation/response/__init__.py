"""What a detector makes of an event's particles."""
