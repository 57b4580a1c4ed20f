"""The field's three benchmark sets: our taggers on the public files, or on simulated copies of them."""
